import json
import re

import pytest

from ctxtoll.core.prices import plain_model
from scripts.refresh_prices import build_models
from tests.support.home import response

MILLION = 1_000_000
ONE_HOUR = {"cache_creation": {"ephemeral_1h_input_tokens": 600_000, "ephemeral_5m_input_tokens": 400_000}}


@pytest.mark.parametrize(
    ("request_line", "cost_usd"),
    [
        (response(MILLION, MILLION, MILLION, MILLION), 4 + 20 + 5 + 0.2),
        (response(0, 0, MILLION, usage=ONE_HOUR), 0.6 * 8 + 0.4 * 5),
        (response(MILLION, 0, usage={"speed": "fast"}), 8),
        (response(MILLION, 0, usage={"speed": "fast"}, model="claude-sonnet-5-6"), 2),
        (
            response(
                MILLION,
                0,
                usage={"speed": "fast", "inference_geo": "us", "server_tool_use": {"web_search_requests": 3}},
            ),
            8.83,
        ),
        (response(100_000, MILLION, model="claude-haiku-5-5"), 0.01 + 0.5),
        (response(100_000, MILLION, read=1, model="claude-haiku-5-5"), 5 * (0.01 + 0.5 + 1e-8)),
    ],
)
def test_cost_of_a_request(home, request_line, cost_usd):
    home.session().add(request_line)
    assert home.totals().cost_usd == pytest.approx(cost_usd)


@pytest.mark.parametrize(
    "model",
    [
        "claude-sonnet-4-5-20250929",
        "claude-sonnet-4-5@20250929",
        "claude-sonnet-4-5[1m]",
        "anthropic/claude-sonnet-4.5",
        "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    ],
)
def test_provider_ids_name_the_plain_model(model):
    assert plain_model(model) == "claude-sonnet-4-5"


def test_new_model_is_unpriced_until_the_user_prices_it(home):
    home.session().add(response(MILLION, 0, model="claude-opus-5-9"))
    result = home.run("usage", "--json")
    totals = json.loads(result.stdout)["totals"]
    assert (totals["cost_usd"], totals["unpriced_requests"]) == (None, 1)
    assert "No price for claude-opus-5-9" in result.stderr
    home.configure("\ufeff[prices.claude-opus-5-9]\r\ninput = 7\r\noutput = 35\r\n")
    assert home.totals().cost_usd == 7


def test_a_tier_added_later_reprices_history(home):
    home.session().add(response(MILLION, 0), response(1000, 0))
    home.totals()
    home.configure("[prices.claude-opus-5-6.long_context]\nabove_tokens = 5000\ninput_factor = 2\noutput_factor = 1")
    assert home.totals().cost_usd == pytest.approx(8.004)


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("billing_day = 40", "billing_day"),
        ("timzone = 'UTC'", "timzone"),
        ("[prices.x]\ninput = 1", "output"),
        ("\n=", "line 2"),
    ],
)
def test_bad_setting_is_named(home, toml, cause):
    home.configure(toml)
    assert re.search(f"config.toml.*{cause}", home.run("usage", status=1).stderr)


def test_refresh_script_builds_entries_in_the_bundled_form():
    entry = build_models()["claude-haiku-4-5"]
    assert entry == {"input": 1, "output": 5, "write_5m": 1.25, "write_1h": 2, "read": 0.1, "window_tokens": 200_000}
