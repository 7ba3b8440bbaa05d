"""Budgets per day, month and project: how much is used, and where the period is heading. They block nothing."""

import os
from datetime import timedelta

from msgspec import Struct

from ctxtoll.core.calendar import month_start
from ctxtoll.core.units import dollars, folder_name, printable
from ctxtoll.files.state import write_state
from ctxtoll.ingest.history import History
from ctxtoll.store.sessions import load_projects
from ctxtoll.store.spend import Selection, sum_spend, total_of

# Earlier in a period than this, one busy hour would forecast a fortune.
_SETTLED_SHARE = 0.2


class BudgetUse(Struct, frozen=True):
    """`state` is `ok`, `on course to pass`, `near` or `over`."""

    name: str
    budget_usd: float
    spent_usd: float
    forecast_usd: float
    unpriced_requests: int
    state: str

    @property
    def text(self) -> str:
        return (
            f"{self.name}: {dollars(self.spent_usd)} of {dollars(self.budget_usd)} "
            f"({self.spent_usd / self.budget_usd:.0%}), forecast {dollars(self.forecast_usd)} at this pace"
            f"{', without the models that have no price' if self.unpriced_requests else ''}."
        )


def budgets(history: History) -> list[BudgetUse]:
    calendar, wanted = history.calendar, history.config.budget
    today = calendar.day(history.now_ms)
    first = month_start(today, history.config.billing_day)
    month = calendar.start_ms(first), calendar.start_ms(month_start(first + timedelta(32), history.config.billing_day))
    plans = [
        ("Today's budget", wanted.day_usd, Selection(calendar.start_ms(today), calendar.end_ms(today))),
        ("This month's budget", wanted.month_usd, Selection(*month)),
    ]
    for name, budget_usd in wanted.project_usd.items():
        plans.append(
            (f"This month's budget for {printable(name)}", budget_usd, Selection(*month, _named(history, name)))
        )
    return [_use(history, name, budget_usd, period) for name, budget_usd, period in plans if budget_usd]


def _named(history: History, name: str) -> tuple[str, ...]:
    path = os.path.normpath(os.path.expanduser(name))
    return tuple(
        project
        for project in load_projects(history.ledger)
        if os.path.normpath(project) == path or folder_name(project).casefold() == name.casefold()
    )


def _use(history: History, name: str, budget_usd: float, period: Selection) -> BudgetUse:
    spent = total_of(sum_spend(history.ledger, history.prices, period).values())
    elapsed = (history.now_ms - period.since_ms) / (period.until_ms - period.since_ms)
    forecast_usd = spent.priced_usd / max(elapsed, _SETTLED_SHARE)
    if spent.priced_usd >= budget_usd:
        state = "over"
    elif spent.priced_usd >= budget_usd * history.config.budget.warn_percent / 100:
        state = "near"
    else:
        state = "on course to pass" if forecast_usd > budget_usd else "ok"
    return BudgetUse(name, budget_usd, spent.priced_usd, forecast_usd, spent.unpriced_requests, state)


def budget_warnings(history: History) -> list[str]:
    return [use.text for use in budgets(history) if use.state != "ok"]


def publish_budgets(history: History) -> None:
    """Leave the warnings where the status line and the pointer find them. They hold until the day ends."""
    uses = [use for use in budgets(history) if use.state != "ok"]
    state = {
        "warnings": {f"{use.name} {use.state}": use.text for use in uses},
        "share": max((use.spent_usd / use.budget_usd for use in uses), default=0),
        "until_ms": history.calendar.end_ms(history.calendar.day(history.now_ms)),
    }
    write_state("budget", state)
