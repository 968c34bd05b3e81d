"""List prices, from the tokens in a log to what is shown."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import apsw
import genai_prices
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import at, claude_line, eventually, write

from smithd import Usage
from smithd.daemon.prices import Prices
from smithd.daemon.store.values import to_micros

MILLION = 10**6
COUNT = st.integers(0, 300_000)
MODELS = "claude-opus-4-6 claude-sonnet-4-5 gpt-5.4 gpt-5.6-sol gemini-2.5-pro deepseek-chat kimi-k2"


def price(model, fresh=0, **metadata):
    return Prices({}).of(model, to_micros(at(0)), fresh, 0, 0, 0, json.dumps(metadata))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from(MODELS.split()),
    st.integers(0, 600_000),
    st.tuples(COUNT, COUNT, COUNT, COUNT, COUNT),
    st.sampled_from([{}, {"speed": "fast"}, {"service_tier": "priority"}]),
)
def test_a_request_costs_what_the_library_says(model, minutes, counts, variant):
    fresh, output, read, short, long = counts
    time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=minutes)
    usage = genai_prices.Usage(
        input_tokens=fresh + read + short + long,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=short + long,
        cache_write_1h_tokens=long,
    )
    listed = genai_prices.calc_price(usage, model, genai_request_timestamp=time, price_context=variant)
    metadata = json.dumps(variant | {"cache_write_1h": long})
    found = Prices({}).of(model, to_micros(time), fresh, output, read, short + long, metadata)
    assert found == pytest.approx(float(listed.total_price))


def test_names_of_routers_and_clouds_and_sums_of_requests():
    assert price("anthropic/claude-sonnet-4.5", 1000) == price("claude-sonnet-4-5", 1000) == 0.003
    assert price("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 1000) == pytest.approx(0.003, rel=0.11)
    assert (price("gpt-5.4", MILLION), price("gpt-5.4", MILLION, summed=True)) == (5, 2.5)
    assert price("kiln-1", 1000) is None and price(None, 1000) is None


@pytest.fixture
def spent(client):
    client.sessions.create(id="jam", title="Jam", project="/src/kiln")
    client.sessions.create(id="jam/helper", parent="jam")
    client.traces.add(session="jam", role="user", content="make jam", created_at=at(0))
    for session, model, second in (
        ("jam", "claude-haiku-4-5", 1),
        ("jam/helper", "claude-haiku-4-5", 2),
        ("jam", "claude-haiku-4-5", 86_400),
        ("jam", "kiln-1", 86_401),
    ):
        fields = {"model": model, "usage": {"input": MILLION, "output": 1000 * MILLION * (model == "kiln-1")}}
        client.traces.add(session=session, role="assistant", content="Made.", created_at=at(second), **fields)


def test_every_view_has_the_same_price_and_names_what_has_none(spent, client, smith):
    stats, summary = client.stats(), client.sessions.summarize("jam")
    for each in (stats.total, *stats.projects, *stats.sessions, summary):
        assert (each.cost_usd, each.unpriced) == (3, ["kiln-1"])
    (project,) = client.digest(since=at(0)).projects
    for days in (stats.days, [day.sessions[0] for day in project.days]):
        assert [(day.cost_usd, day.unpriced) for day in days] == [(2, []), (1, ["kiln-1"])]
    assert {each.name: each.cost_usd for each in stats.models} == {"claude-haiku-4-5": 3, "kiln-1": None}
    for command in (["stats"], ["stats", "--cost"], ["summary", "jam"], ["summary", "--since", "2020-01-01"]):
        assert "List price: $3.00, and no price for kiln-1" in " ".join(smith(*command).stdout.split())
    assert "1.0B" in smith("stats").stdout and "1.0B out" in summary.summary


def test_the_settings_overrule_the_list(spent, client):
    own = '[prices.kiln-1]\ninput = 0\noutput = 0\n[prices."claude-haiku-4-5"]\ninput = 0.5\noutput = 1\n'
    write(Path(client.places.config), own)
    assert (client.stats().total.cost_usd, client.stats().total.unpriced) == (1.5, [])


def test_claude_codes_cache_for_an_hour_costs_more_and_is_counted_once(client, home):
    cache = {"ephemeral_1h_input_tokens": 100_000, "ephemeral_5m_input_tokens": 40_000}
    usage = {"cache_creation_input_tokens": 140_000, "cache_creation": cache}
    lines = [claude_line("s", "u", "jam?")]
    for id, block in (("a", {"type": "thinking", "thinking": ""}), ("b", {"type": "text", "text": "Yes."})):
        message = {"id": "r", "model": "claude-haiku-4-5", "content": [block], "usage": usage}
        lines.append(
            json.dumps(json.loads(claude_line("s", id, "", role="assistant")) | {"message": message}) + "\n"
        )
    client.import_logs([write(home / "s.jsonl", "".join(lines))])
    assert client.stats().total.cost_usd == 0.1 * 2 + 0.04 * 1.25


def test_kept_counts_follow_the_traces_the_zone_the_period_and_the_prices(client, home):
    def kept():
        with closing(apsw.Connection(str(home / ".smith/smith.db"), flags=apsw.SQLITE_OPEN_READONLY)) as db:
            return db.execute("SELECT count(tallies) FROM turn_builds").get

    fields = {"session": "s", "role": "assistant", "content": "ok", "model": "house", "usage": Usage(10**6)}
    first, second = (client.traces.add(**fields, created_at=f"2026-03-01T{hour}:00:00Z") for hour in (10, 20))
    eventually(lambda: client.stats() and kept())
    assert (client.stats().total.traces, client.stats().total.unpriced) == (2, ["house"])
    assert len(client.stats(zone="Asia/Tokyo").days) == 2 and len(client.stats().days) == 1
    assert (
        client.stats(since=second.created_at).total.traces
        == client.stats(until=second.created_at).total.traces
        == 1
    )
    assert client.stats(role="user").total.traces == 0
    (home / ".smith/config.toml").write_text("[prices.house]\ninput = 2\noutput = 2\n")
    assert client.stats().total.cost_usd == 4
    client.traces.delete("s", first.id)
    assert kept() == 0 and client.stats().total.cost_usd == 2
