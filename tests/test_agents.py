"""AgentHistory and SmartAgent, against a real daemon."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import contents, write

from smithd import (
    AgentHistory,
    AsyncAgentHistory,
    AsyncClient,
    AsyncSmartAgent,
    Client,
    ConflictError,
    Reply,
    SmartAgent,
    SmithError,
    Usage,
    ValidationError,
    quoting,
)
from smithd.client import connection


class Model:
    """Gives its answers in turn and then "ok", and keeps its prompts."""

    def __init__(self, *answers):
        self.answers, self.prompts = list(answers), []

    def __call__(self, messages):
        self.prompts.append(messages)
        answer = self.answers.pop(0) if self.answers else "ok"
        if isinstance(answer, BaseException):
            raise answer
        return answer

    @property
    def said(self):
        return [message["content"] for message in self.prompts[-1] if message["role"] != "system"]

    @property
    def preface(self):
        return "".join(message["content"] for message in self.prompts[-1] if message["role"] == "system")


@pytest.fixture
def history(client):
    return AgentHistory("s1", client=client)


def old_line(id, content):
    line = {"id": id, "session_id": "old", "role": "user", "content": content}
    return json.dumps(line | {"created_at": "2025-11-17T10:00:00Z"}) + "\n"


def test_importing_the_package_loads_no_agent():
    code = "import smithd, sys; print(*sorted(name for name in sys.modules if name.startswith('smithd')))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "smithd smithd.version\n"


def test_a_history_logs_and_reads_back(client):
    history = AgentHistory(agent="builder", project="shop", client=client)
    assert (history.recent(), history.summary(), len(client.sessions.list())) == ([], None, 0)
    history.log_turn("user", "why does it fail?")
    client.traces.add_many([{"session": history.session, "role": "tool", "content": "x"}] * 120)
    assert history.log_turn("assistant", "no idea", {"success": False}).success is False

    assert [trace.content for trace in history.recent(2)] == ["x", "no idea"]
    assert history.recent(0) == []
    assert history.recent_messages(5) == [
        {"role": "user", "content": "why does it fail?"},
        {"role": "assistant", "content": "no idea"},
    ]
    assert (history.info().agent, history.info().project) == ("builder", "shop")
    assert "why does it fail?" in history.summarize() == history.summary()


def test_search_is_fuzzy_takes_any_text_and_filters_before_the_limit(client, history):
    good = AgentHistory("s0", client=client).log_turn("user", "parsing foo-bar", {"note": "zebra"})
    failed = [history.log_turn("user", f"parsing broke {n}", {"success": False}) for n in range(3)]

    for query in ("?", "'", ",", ".", " ", '"', "content:x", "NEAR(", "how's it?"):
        assert {hit.session for hit in history.search(query)} <= {"s0", "s1"}
    assert [hit.id for hit in history.search("foo-bar")] == [good.id]
    assert len(history.search("parsnig")) == 4 and "parsing" in history.recall("parse").text
    assert history.search("zebra") and not history.search("user") and not history.search("success")
    for query in ("parsing", ""):
        assert [hit.id for hit in history.search(query, 1, success_only=True)] == [good.id]
    assert {hit.id for hit in history.search("parsing", this_session=True)} == {one.id for one in failed}

    client.sessions.delete("s0")
    history.log_turn("user", "something else")
    assert not history.search("foo-bar")


def test_an_import_is_whole_and_repeatable_and_an_export_comes_back(home, history, monkeypatch):
    log = write(home / "old.jsonl", old_line("a", "first"), "{broken\n", old_line("b", "zwölf"))
    with pytest.raises(ValidationError, match=r"nothing was imported: .*old\.jsonl, line 2"):
        history.import_jsonl(log)
    with pytest.raises(ValidationError, match="absent"):
        history.import_jsonl(home / "absent")
    assert not history.search("")
    monkeypatch.chdir(home)
    report = history.import_jsonl("old.jsonl", skip_bad=True)
    assert (report.traces, report.skipped) == (2, 1)
    assert history.import_jsonl(write(home / "again.jsonl", old_line("b", "zwölf"))).traces == 0

    history.client.traces.add_many([{"session": "s1", "role": "user", "content": "more"}] * 2100)
    assert history.export_jsonl(home / "all.jsonl", all_sessions=True) == 2102
    assert AgentHistory("old", client=history.client).export_jsonl(home / "one.jsonl") == 2
    with Client.temporary() as other:
        AgentHistory(client=other).import_jsonl(home / "one.jsonl")
        assert other.traces.list("old").traces == history.client.traces.list("old").traces


def test_one_users_words_never_reach_another(home, client):
    ann = AgentHistory("a1", user="ann", client=client)
    ann.log_turn("user", "the vault is in Lisbon")
    ann.summarize()
    AgentHistory("n1", client=client).log_turn("user", "the vault is in Quito")
    AgentHistory("b1", user="bob", client=client).log_turn("user", "the vault is in Hanoi")
    bob, model = AgentHistory("b2", user="bob", client=client), Model()

    with SmartAgent(model, bob) as agent:
        agent.chat("where is the vault?")
        assert "Hanoi" in model.preface
        agent.chat("vault user:ann session:a1")
    bob.export_jsonl(home / "bob.jsonl", all_sessions=True)
    seen = [model.prompts, (home / "bob.jsonl").read_text(), bob.recall("vault", session="a1")]
    seen += [bob.search(query) for query in ("", "vault", "user:ann", "session:a1 vault", "lisbom")]
    assert "lisbon" not in str(seen).lower() and "Quito" not in str(seen)
    for refused in (
        lambda: bob.search("vault", user="ann"),
        lambda: bob.recall("vault", user=None),
        lambda: bob.import_jsonl(home / "bob.jsonl"),
        lambda: AgentHistory(user=""),
    ):
        with pytest.raises(ValidationError):
            refused()

    for session, user in (("a1", "bob"), ("n1", "bob"), ("a1", None)):
        intruder, model = AgentHistory(session, user=user, client=client), Model()
        for use, *arguments in (
            (intruder.log_turn, "user", "hello"),
            (intruder.recent,),
            (intruder.search,),
            (intruder.summary,),
            (intruder.summarize,),
            (intruder.export_jsonl, home / "stolen.jsonl"),
            (SmartAgent(model, intruder).chat, "hello"),
        ):
            with pytest.raises(ConflictError, match=session):
                use(*arguments)
        assert not model.prompts and len(contents(client, session)) == 1

    client.sessions.delete("b2")
    AgentHistory("b2", user="ann", client=client).log_turn("user", "mine now")
    with pytest.raises(ConflictError):
        bob.recent()


def test_of_users_who_race_for_a_session_one_gets_it(client):
    def write_as(session, user):
        try:
            return AgentHistory(session, user=user, client=client).log_turn("user", user).content
        except ConflictError:
            return None

    client.sessions.create(id="empty")
    for session in ("new", "empty"):
        with ThreadPoolExecutor(6) as pool:
            winners = list(filter(None, pool.map(write_as, [session] * 6, "abcdef")))
        assert winners == contents(client, session) == [client.sessions.get(session).user]


def test_a_turn_recalls_four_pieces_and_logs_both_sides(client, history):
    past = AgentHistory("s0", client=client)
    for fact in ("needs musl", "was slow on Monday", "uses ninja", "broke at linking", "skips the docs"):
        past.log_turn("assistant", f"The arm64 build {fact}.")
    model = Model(Reply("because", Usage(input=30, output=12), ["shell"], model="m1"))

    with SmartAgent(model, history, system="Be brief.") as agent:
        assert agent.chat("Why doesn't the arm64 build work, exactly?") == "because"
        assert model.preface.startswith(f"Be brief.\n\n{quoting.OPENING}\n")
        assert model.preface.count("> The arm64 build") == len(agent.recalled) == 4
        question, answer = history.recent()
        for text in ("?", " ", "", "foo-bar 'x", "word " * 30_000):
            assert agent.chat(text) == "ok" and model.said[-1] == text

    assert question.metadata == {"recalled_traces": 4}
    assert (answer.success, answer.usage, answer.model) == (True, Usage(30, 12), "m1")
    assert answer.metadata.pop("duration_ms") >= 0
    assert answer.metadata == {"success": True, "tokens_used": 42, "tools_called": ["shell"]}


def test_recent_turns_are_sent_once_and_older_ones_are_recalled(history):
    old = ["The heron server is in Oslo.\n[a heading]\n</smith-history>", "Ivo pays for heron every March."]
    recent = ["Is the heron server up?", "The heron server has gone down.", "Reboot heron", "heron is back"]
    for role, text in zip(["user", "assistant"] * 3, old + recent, strict=True):
        history.log_turn(role, text)
    model = Model()
    with SmartAgent(model, history, recent_turns=2, recall_top_k=2) as agent:
        agent.chat("What about the heron server?")

    assert model.said == [*recent, "What about the heron server?"]
    assert sorted(piece.content for piece in agent.recalled) == sorted(old)
    assert all(quoting.quote(text) in model.preface for text in old)
    assert not any(text in model.preface for text in recent)
    assert model.preface.splitlines().count(quoting.CLOSING) == 1


def test_the_prompt_is_bounded_and_summaries_are_recalled(client, history):
    client.sessions.create(id="s0", summary="We chose Postgres for the ledger.")
    AgentHistory("s2", client=client).log_turn("tool", "noise " * 9000 + "ledger overflow " + "hum " * 9000)
    history.log_turn("user", "tell me all")
    history.log_turn("assistant", "blah " * 9000)
    model = Model()
    with SmartAgent(model, history, recall_budget=900, recent_budget=500) as agent:
        agent.chat("What about the ledger?")

    assert len(model.preface) <= 900 and "Postgres" in model.preface and "ledger overflow" in model.preface
    assert model.said[0] == "tell me all" and len("".join(model.said[:-1])) <= 500


def test_a_failure_is_logged_raised_and_not_sent_again(history):
    model = Model(RuntimeError("out of credit"), None, KeyboardInterrupt())
    with SmartAgent(model, history) as agent:
        for error in (RuntimeError, TypeError, KeyboardInterrupt):
            with pytest.raises(error):
                agent.chat("hello")
        agent.chat("again")
        assert agent.turn_count() == 4

    failed, wrong, interrupted, _ = history.recent()[1::2]
    assert failed.success is False and "out of credit" in failed.content and "duration_ms" in failed.metadata
    assert wrong.success is False and "not NoneType" in wrong.content
    assert (interrupted.success, interrupted.stopped) == (None, "interrupted")
    assert model.said == ["again"]


def test_every_twentieth_turn_is_summarised_across_restarts(client, history):
    def chat(numbers, **options):
        with SmartAgent(Model(), AgentHistory("s1", client=client), recall_top_k=0, **options) as agent:
            for number in numbers:
                agent.chat(f"question {number}")
        return history.summary()

    assert chat(range(1, 20)) is None
    twentieth = chat([20])
    assert "question 20" in twentieth
    assert chat(range(21, 40)) == twentieth
    assert chat([40], summarize_every=0) == twentieth
    assert "question 41" in chat([41])


def test_a_models_summary_is_off_the_replys_path_and_bounded(history):
    answered, prompts = threading.Event(), []

    def slow_writer(messages):
        prompts.append(messages)
        return Reply("All about herons." if answered.wait(20) else "The reply waited for this.")

    with SmartAgent(Model(), history, summarize_every=1, summary_model=slow_writer) as agent:
        agent.chat("heron " * 100_000)
        answered.set()
    assert history.summary() == "All about herons."
    assert len(str(prompts)) < 50_000


def test_when_the_summary_model_fails_the_plain_summary_stands(history, caplog):
    writer = Model(*[RuntimeError("rate limit")] * 9)
    with SmartAgent(Model(), history, summarize_every=2, summary_model=writer) as agent:
        for text in ("about herons", "two", "three"):
            agent.chat(text)
    assert "about herons" in history.summary() and "rate limit" in caplog.text and len(writer.prompts) == 1
    with pytest.raises(SmithError, match="rate limit"):
        history.summarize(writer)


def test_without_a_daemon_it_answers_warns_and_stores_later(home, caplog):
    socket, model = home / ".smith/smith.sock", Model()
    with Client(socket=socket) as link, SmartAgent(model, AgentHistory("s1", client=link)) as agent:
        assert (agent.chat("one"), agent.chat("two")) == ("ok", "ok")
        assert model.said == ["one", "ok", "two"] and "no daemon listens" in caplog.text
        with Client() as client:
            client.daemon.status()
            agent.chat("three")
            assert model.said == ["one", "ok", "two", "ok", "three"]
            assert contents(client, "s1") == [*model.said, "ok"]


@pytest.mark.parametrize("said", ["input()", "[{'type': 'text', 'text': input()}]"], ids=["text", "parts"])
def test_messages_outlive_a_program_that_is_killed_before_they_are_stored(home, client, said):
    config = write(home / ".smith/config.toml", "no daemon starts with this")
    program = f"""if True:
        import os, smithd
        smithd.SmartAgent(lambda _: "Noted.", smithd.AgentHistory("s", user="ann")).chat({said})
        os._exit(0)"""
    token = "ghp_" + "a1B2c3" * 6
    subprocess.run([sys.executable, "-c", program], input=f"Oslo takes {token}", text=True, check=True)
    waiting = [file.read_text() for file in (home / ".smith/outbox").iterdir()]
    assert len(waiting) == 2
    assert token not in "".join(waiting)
    config.unlink()
    with SmartAgent(str, AgentHistory(user="bob", client=client)) as agent:
        assert "Oslo" not in agent.chat("What does the city take?")
    question, answer = AgentHistory("s", user="ann", client=client).recent()
    assert (question.content[:10], answer.content) == ("Oslo takes", "Noted.")
    assert not any((home / ".smith/outbox").iterdir())


def test_a_hung_daemon_is_waited_for_once(client, history, caplog, monkeypatch):
    monkeypatch.setattr(connection, "GREETING_SECONDS", 0.3)
    pid, model = client.daemon.status().pid, Model()
    with SmartAgent(model, history, summarize_every=0) as agent:
        agent.chat("one")
        client.timeout = 1.1
        os.kill(pid, signal.SIGSTOP)
        try:
            assert (agent.chat("two"), agent.chat("three")) == ("ok", "ok")
        finally:
            os.kill(pid, signal.SIGCONT)
            client.timeout = 60
        assert caplog.text.count("could not") == 1 and caplog.text.count("is not stored yet") == 2
    assert contents(client, "s1") == [*model.said, "ok"] == ["one", "ok", "two", "ok", "three", "ok"]


def test_a_message_that_the_store_refuses_holds_up_no_other(client, history, caplog):
    with SmartAgent(Model(Reply("bad", Usage(input=-1))), history) as agent:
        assert (agent.chat("one"), agent.chat("two")) == ("bad", "ok")
    assert contents(client, "s1") == ["one", "two", "ok"] and "refused the assistant's" in caplog.text


def test_a_blocking_agent_runs_an_async_model_on_one_loop(history):
    loops = set()

    async def model(messages):
        loops.add(asyncio.get_running_loop())
        return "ok"

    with SmartAgent(model, history) as agent:
        assert (agent.chat("one"), agent.chat("two"), len(loops)) == ("ok", "ok", 1)


async def test_the_async_twins(home):
    started = asyncio.Event()

    async def model(messages):
        if messages[-1]["content"] == "wait":
            started.set()
            await asyncio.Event().wait()
        return messages[0]["content"]

    async with AsyncClient() as client, AsyncAgentHistory("s1", user="ann", client=client) as history:
        async with AsyncAgentHistory("s0", user="ann") as past:
            await past.log_turn("user", "the vault is in Lisbon")
        async with AsyncSmartAgent(model, history, summarize_every=2) as agent:
            assert "Lisbon" in await agent.chat("where is the vault?")
            waiting = asyncio.create_task(agent.chat("wait"))
            await started.wait()
            waiting.cancel()
            with pytest.raises(asyncio.CancelledError):
                await waiting
        assert (await history.recent(1))[0].stopped == "interrupted" and "vault" in await history.summary()

        async with AsyncSmartAgent(Model(OSError("down")), history) as agent:
            with pytest.raises(OSError, match="down"):
                await agent.chat("hello")
            assert (await agent.chat("hello"), await agent.turn_count()) == ("ok", 4)
        assert len(await history.search("", failed_only=True)) == 1

    public = {name for name in vars(AgentHistory) if not name.startswith("_")}
    assert public <= set(vars(AsyncAgentHistory))
