"""Receiving telemetry for a team database."""

from functools import partial
from ipaddress import ip_address

from msgspec.structs import astuple
from starlette.requests import Request

from ctxtoll.core.events import Event
from ctxtoll.files.config import load_config
from ctxtoll.team.receive import SignedEvent, use_team_store
from ctxtoll.web.keeper import Keeper
from ctxtoll.web.receiver import Receiver


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class TeamReceiver(Receiver):
    """Two headers name the sender. What the client itself says of its user is never read."""

    def __init__(self, url: str, token: str) -> None:
        super().__init__(Keeper(partial(use_team_store, url, load_config().price_table())), token)

    def _labelled(self, events: list[Event], request: Request) -> list[Event]:
        names = [request.headers.get(f"ctxtoll-{name}", "").strip() for name in ("member", "machine")]
        return [SignedEvent(*astuple(event), *names) for event in events]
