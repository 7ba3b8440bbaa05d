import json

import pytest

from ctxtoll.ingest.history import use_history
from ctxtoll.install.installer import enable
from ctxtoll.reports.replay.plans import LEVERS
from tests.support.fake_api import call, thinking
from tests.why.talk import explain, replayed, text_of


def read_files(client, requests, tokens):
    """Runs one session of reads, and returns its id and its bill."""
    paths = [client.cwd / f"{number}.txt" for number in range(requests)]
    for path in paths:
        path.write_text(text_of(tokens), encoding="utf-8")
    client.api.advance(4000)
    client.api.play([[thinking(), call("Read", file_path=str(path))] for path in paths])
    before_usd = client.api.cost_usd
    return client.run("Read them.")["session_id"], client.api.cost_usd - before_usd


def test_replay_predicts_autopilot_and_why_stays_exact_on_its_transcript(client):
    plain, plain_usd = read_files(client, 90, 2500)
    report, policies = replayed(plain)
    assert report.simulated_usd == pytest.approx(plain_usd, rel=0.01)

    enable("autopilot")
    distilled, distilled_usd = read_files(client, 90, 2500)
    assert policies["autopilot"].saving == pytest.approx(1 - distilled_usd / plain_usd, abs=0.03)
    assert use_history(lambda history: history.update.strange_replies) == 0
    rows = explain(session=distilled)
    assert sum(row.cost_usd for row in rows.values()) == pytest.approx(distilled_usd)
    assert rows["Read inputs"].calls == 90
    assert rows["Read results"].tokens == pytest.approx(explain(session=plain)["Read results"].tokens, rel=0.01)
    assert rows["cache rebuild: distillation"].cost_usd > 0
    assert rows.keys().isdisjoint(["unexplained", "cache rebuild: unknown", "compaction summaries", "transcript gone"])
    assert replayed(distilled)[1]["default"].cost_usd == pytest.approx(plain_usd, rel=0.02)


def test_the_recommended_cache_lifetime_costs_what_was_replayed(client):
    session, _ = read_files(client, 5, 2000)
    setting = LEVERS["cache-1h"].command.removesuffix(" in settings.json")
    client.settings(**json.loads(f"{{{setting}}}"))
    _, hour_usd = read_files(client, 5, 2000)
    assert replayed(session)[1]["cache-1h"].cost_usd == pytest.approx(hour_usd, rel=0.01)


def test_the_recommended_window_lasts_and_compacts_when_it_was_replayed_to(client):
    session, _ = read_files(client, 16, 7000)
    assert not client.api.of("compaction")
    client.run(LEVERS["compact-130k"].command)
    read_files(client, 16, 7000)
    assert len(client.api.of("compaction")) == replayed(session)[1]["compact-130k"].summaries == 1
