"""Reports as CSV."""

import csv
import io

from ctxtoll.core.units import printable
from ctxtoll.reports.usage import Figures, Usage


def _as_text(name: str | None) -> str:
    """A spreadsheet runs a cell that starts like a formula."""
    name = printable(name or "")
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def usage_csv(report: Usage) -> str:
    """A line for each row, or for each of its models. There is no line of totals, so a column can be summed."""
    labels = ["key", "name", "project"] if report.kind == "session" else ["key"]
    by_model = any(row.models for row in report.rows)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*labels, *["model"] * by_model, *Figures.__struct_fields__])
    for row in report.rows:
        for part in row.models or [row]:
            names = [*(getattr(row, label) for label in labels), *[part.key] * by_model]
            writer.writerow([*map(_as_text, names), *(getattr(part, field) for field in Figures.__struct_fields__)])
    return text.getvalue()
