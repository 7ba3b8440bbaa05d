"""Putting the routes of `ctxtoll serve` together."""

from starlette.applications import Starlette

from ctxtoll.web.receiver import Receiver


def build_app(receiver: Receiver) -> Starlette:
    return Starlette(routes=receiver.routes)
