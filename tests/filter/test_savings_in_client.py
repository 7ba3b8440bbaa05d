import pytest

from tests.filter.pairs import SCENARIOS, claimed_and_billed


@pytest.mark.usefixtures("client")  # It skips where the client is absent.
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_savings_is_within_a_tenth_of_the_difference_in_the_bill(scenario, tmp_path):
    claimed_usd, billed_usd = claimed_and_billed(scenario, tmp_path)
    assert abs(billed_usd) > 0.02
    assert claimed_usd == pytest.approx(billed_usd, rel=0.1)
