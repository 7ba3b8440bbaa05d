"""Putting the routes of `ctxtoll serve` together."""

from starlette.applications import Starlette
from starlette.routing import Mount

from ctxtoll.web.dashboard import Dashboard
from ctxtoll.web.receiver import Receiver


def build_app(dashboard: Dashboard, receiver: Receiver | None) -> Starlette:
    return Starlette(routes=[*(receiver.routes if receiver else []), Mount("/", dashboard)])
