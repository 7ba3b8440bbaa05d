"""The client reports each request to ctxtoll's receiver on this machine."""

import os
from collections.abc import Iterator

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.server import DEFAULT_PORT, ENDPOINT_VARIABLE, is_listening, is_running, logs_url, port_of
from ctxtoll.install.feature import Check, Feature, Hook, Option, Setup, Wiring

_EXPORTERS = ("OTEL_LOGS_EXPORTER", "OTEL_METRICS_EXPORTER", "OTEL_TRACES_EXPORTER")


def _variables(port: int) -> dict[str, str]:
    return {
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_LOGS_PROTOCOL": "http/json",
        ENDPOINT_VARIABLE: logs_url(port),
    }


def _wiring(setup: Setup) -> Wiring:
    hooks = [Hook(event, "telemetry") for event in ("SessionStart", "UserPromptSubmit")]
    return Wiring(hooks=hooks, env=_variables(setup.options["port"]))


def _other_exporter(setup: Setup) -> str | None:
    """Settings beat the shell, so ours would divert such an export, and its credentials with it."""
    shell = dict(os.environ)
    if port := port_of(shell.get(ENDPOINT_VARIABLE)):  # A command run inside the client may inherit ours.
        shell = dict(shell.items() - _variables(port).items())
    for place, variables in ("your settings", setup.settings.get("env", {})), ("your shell", shell):
        for name, value in sorted(variables.items()):
            is_address = name.startswith("OTEL_EXPORTER_OTLP_") and name.endswith(("_ENDPOINT", "_HEADERS"))
            if (is_address or name in _EXPORTERS) and str(value).strip().lower() not in ("", "none"):
                return f"{name} is set in {place}"
    return "otelHeadersHelper is set in your settings" if setup.settings.get("otelHeadersHelper") else None


def _port_is_taken(port: int) -> bool:
    return not is_running(port) and is_listening(port)


def _vet(setup: Setup) -> None:
    port = setup.options["port"]
    if not 0 < port < 65536:
        raise CtxtollError(f"{port} is not a port.", "Choose one from 1024 to 65535.")
    if found := _other_exporter(setup):
        raise CtxtollError(
            f"There is already a telemetry exporter: {found}. Nothing was changed.",
            f"Have your collector forward logs to {logs_url(port)} while `ctxtoll serve` runs, "
            "or read its files with `ctxtoll import`.",
        )
    if _port_is_taken(port):
        raise CtxtollError(f"Another program listens on port {port}. Nothing was changed.", "Choose one with --port.")


def _checks(setup: Setup) -> Iterator[Check]:
    port = setup.options["port"]
    if found := _other_exporter(setup):
        fix = "Remove it, or run `ctxtoll disable telemetry`."
        yield Check("problem", f"ctxtoll's telemetry and another exporter are in each other's way: {found}.", fix)
    if _port_is_taken(port):
        fix = "Run `ctxtoll enable telemetry --port NUMBER` with a free port."
        yield Check("problem", f"Another program listens on port {port} and gets the client's telemetry.", fix)
    else:
        state = "is running" if is_running(port) else "starts with the next session or prompt"
        yield Check("ok", f"The receiver on port {port} {state}.")


feature = Feature(
    "Has the client report each request to ctxtoll on this machine, so that hidden spend has names.",
    _wiring,
    options=[Option("port", DEFAULT_PORT, "The receiver's port on 127.0.0.1.")],
    vet=_vet,
    checks=_checks,
    after_enable="Restart open sessions to have them report. `ctxtoll hidden` then shows each source.",
)
