"""The daily spend as CSV."""

import csv
import io

from ctxtoll.reports.spend import Spend
from ctxtoll.reports.spreadsheet import _as_text


def spend_csv(report: Spend, grouping: str) -> str:
    """A line for each day and series that cost anything. Hidden spend has lines of its own, so the column sums."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["day", "spend", grouping.replace(" ", "_"), "cost_usd"])
    parts = [("visible", _as_text(series.key), series.daily_usd) for series in report.stacks[grouping]]
    parts.append(("hidden", "", report.hidden_daily_usd))
    for at, day in enumerate(report.days):
        writer.writerows([day, kind, key, daily[at]] for kind, key, daily in parts if daily[at])
    return text.getvalue()
