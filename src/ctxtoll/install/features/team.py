"""Each session's end starts a push to the team database."""

from collections.abc import Iterator

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.config import load_config
from ctxtoll.files.settings import config_path
from ctxtoll.files.team import require_driver, team_url
from ctxtoll.install.feature import Check, Feature, Hook, Setup, Wiring


def _vet(_: Setup) -> None:
    require_driver()
    if not team_url(load_config()):
        hint = f'Add these two lines to {config_path()}:\n  [team]\n  url = "postgresql://..."'
        raise CtxtollError("No team database is named.", hint)


def _checks(setup: Setup) -> Iterator[Check]:
    try:
        _vet(setup)
    except CtxtollError as error:
        yield Check("problem", f"Sessions are not pushed. {error}", error.hint)


feature = Feature(
    "Pushes to the team database in the background when a session ends.",
    lambda _: Wiring(hooks=[Hook("SessionEnd", "team")]),
    vet=_vet,
    checks=_checks,
    after_enable="Run `ctxtoll team push` once to test the connection. `ctxtoll doctor` shows a push that failed.",
)
