import os
import sys

import click

from ctxtoll.cli.options import json_option
from ctxtoll.cli.running import print_json
from ctxtoll.install.faults import clear_faults
from ctxtoll.reports.doctor import doctor


@click.command()
@click.option("--clear-faults", "forget", is_flag=True, help="Forget the hook faults logged so far.")
@json_option
def command(forget: bool, as_json: bool) -> None:
    """Run each installed piece, and give the fix for each problem.

    Exits with 1 if there is a problem.

    \b
    Example:
      ctxtoll doctor
    """
    if forget:
        clear_faults()
    diagnosis = doctor(os.getcwd())
    if as_json:
        print_json(diagnosis)
    else:
        from ctxtoll.terminal.install import show_checks

        show_checks(diagnosis.checks)
    sys.exit(not diagnosis.healthy)
