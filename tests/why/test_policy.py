import json
import subprocess
import sys

from ctxtoll.core.prices import Rates
from ctxtoll.distill.policy import BREAK_EVEN, COLD, FULL, Moment, Policy

RATES = Rates(4, 20, 5, 8, 0.2)


def moment(context=150_000, removable=100_000, cold=False, between_turns=True):
    return Moment(context, 20_000, removable, RATES, 300, cold, between_turns, 367_000)


def requests_until_due(policy, now):
    for requests in range(1000):
        if policy.decide(now):
            return requests
        policy.sent(now.removable_tokens)
    return None


def seasoned(**options):
    policy = Policy(**options)
    policy.distilled()
    return policy


def test_break_even_is_when_the_toll_paid_equals_the_rewrite():
    now = moment(context=120_000, removable=50_000)
    assert round(now.payoff_requests(), 6) == 24
    assert requests_until_due(seasoned(), now) == 24
    assert requests_until_due(seasoned(), moment(120_000, 50_000, between_turns=False)) == 30


def test_the_first_rewrite_waits_until_it_is_small_beside_the_spend():
    now, policy = moment(context=120_000, removable=50_000), Policy()
    assert requests_until_due(policy, now) == 148
    assert policy.decide(now) == BREAK_EVEN


def test_a_cold_cache_is_free_and_cold_only_waits_for_it():
    assert Policy(cold_only=True).decide(moment(cold=True)) == COLD
    assert requests_until_due(Policy(cold_only=True), moment()) is None
    assert Policy().decide(moment(removable=2000, cold=True)) is None


def test_it_acts_before_the_client_buys_a_summary_if_that_frees_enough():
    assert Policy().decide(moment(context=340_000)) == FULL
    assert Policy().decide(moment(context=340_000, removable=20_000)) is None


def test_it_never_trips_the_clients_loop_guard():
    policy = Policy()
    policy.compacted()
    assert requests_until_due(policy, moment(cold=True)) == 3


def test_recalls_make_it_back_off_and_shield_what_was_recalled():
    policy = seasoned()
    for _ in range(10):
        policy.recalled()
    assert requests_until_due(policy, moment(120_000, 50_000)) == 48
    assert (policy.shields(40), policy.shields(30)) == (True, False)


def test_state_survives_json_and_another_format_starts_afresh():
    policy = seasoned()
    policy.sent(9000, requests=4)
    assert vars(Policy(state=json.loads(json.dumps(policy.state())))) == vars(policy)
    assert Policy(state=policy.state() | {"format": 99}).requests == 0


def test_it_is_light_enough_for_a_hook():
    code = "import sys; known = set(sys.modules); import ctxtoll.distill.policy; print(*set(sys.modules) - known)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert sorted(loaded) == ["ctxtoll", "ctxtoll.distill", "ctxtoll.distill.policy"]
