"""Reports as CSV."""

import csv
import io
from typing import TYPE_CHECKING

from ctxtoll.core.units import printable
from ctxtoll.reports.usage import Figures, Usage

if TYPE_CHECKING:
    from ctxtoll.reports.spend import Spend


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


def spend_csv(report: "Spend", grouping: str) -> str:
    """A line for each day and series that cost anything. Hidden spend has lines of its own, so the column sums."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["day", "spend", grouping.replace(" ", "_"), "cost_usd"])
    parts = [("visible", _as_text(series.key), series.daily_usd) for series in report.stacks[grouping]]
    parts.append(("hidden", "", report.hidden_daily_usd))
    for at, day in enumerate(report.days):
        writer.writerows([day, kind, key, daily[at]] for kind, key, daily in parts if daily[at])
    return text.getvalue()
