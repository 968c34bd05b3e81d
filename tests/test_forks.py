"""A fork stores nothing twice, shows its beginning, and outlives the session that it came from."""

import json

import pytest
from support import at, claude_line, contents, ids, write

SHARED = ["design the schema", "three tables", "and the keys?", "natural ones"]
PARENT, FORK, LATER = (f"019a000{n}-0000-7000-8000-00000000000{n}" for n in range(1, 4))


def timed(own, start):
    """Each message with its second and role."""
    seconds = [*range(len(SHARED)), *range(start, start + len(own))]
    return [
        (n, ("user", "assistant")[place % 2], text)
        for place, (n, text) in enumerate(zip(seconds, SHARED + own, strict=True))
    ]


def claude(id, own, start):
    return [claude_line(id, f"u{n}", text, n, role) for n, role, text in timed(own, start)]


def opencode(id, own, start):
    def millis(second):
        return int(at(second).timestamp() * 1000)

    messages = [
        {
            "info": {"id": f"msg_{id}{n}", "role": role, "time": {"created": millis(n)}},
            "parts": [{"id": f"prt_{id}{n}", "type": "text", "text": text}],
        }
        for n, role, text in timed(own, start)
    ]
    info = {"id": id, "projectID": "p", "time": {"created": millis(0 if id == PARENT else start - 1)}}
    return [json.dumps({"info": info, "messages": messages})]


def home_made(id, own, start):
    for n, role, text in timed(own, start):
        yield json.dumps({"session": id, "role": role, "content": text, "ts": at(n).isoformat()}) + "\n"


def codex(id, own, start, copies=True):
    def line(ordinal, second, kind, **payload):
        record = {"timestamp": at(second).isoformat(), "ordinal": ordinal, "type": kind, "payload": payload}
        return json.dumps(record) + "\n"

    is_fork, base = id != PARENT, {"thread_id": PARENT, "end_ordinal_exclusive": len(SHARED) + 1}
    origin = {"forked_from_id": PARENT} | ({} if copies else {"history_base": base}) if is_fork else {}
    begun = start - 2 if is_fork else 0
    yield line(0, begun, "session_meta", id=id, timestamp=at(begun).isoformat(), cwd="/src/shop", **origin)
    for ordinal, (n, role, text) in enumerate(timed(own, start), 1):
        if copies or not is_fork or n >= start:
            content = [{"type": "input_text", "text": text}]
            yield line(ordinal, max(n, begun), "response_item", type="message", role=role, content=content)


def paged_codex(id, own, start):
    return codex(id, own, start, copies=False)


def gemini(id, own, start):
    messages = [
        {
            "id": f"m{n}",
            "timestamp": at(n).isoformat(),
            "type": role.replace("assistant", "gemini"),
            "content": text,
        }
        for n, role, text in timed(own, start)
    ]
    return [json.dumps({"sessionId": id, "projectHash": "ab", "messages": messages})]


def chatgpt(id, own, start):
    nodes, parent = {}, None
    for n, role, text in timed(own, start):
        content = {"content_type": "text", "parts": [text]}
        message = {"author": {"role": role}, "create_time": at(n).timestamp(), "content": content}
        nodes[f"n{n}"], parent = {"parent": parent, "message": message}, f"n{n}"
    return [json.dumps([{"id": id, "title": "Schema", "mapping": nodes, "current_node": parent}])]


every_format = pytest.mark.parametrize(
    "written", [claude, opencode, gemini, chatgpt, home_made, codex, paged_codex]
)


def log(home, written, id, own, start):
    return write(
        home / f"rollout-2026-{id}.jsonl" if "codex" in written.__name__ else home / f"{id}.jsonl",
        *written(id, own, start),
    )


def shown(client, session):
    return [trace.content for trace in client.traces.list(session, inherited=True)]


@pytest.fixture
def logs(client, home, written):
    return [log(home, written, PARENT, ["a dead end"], 10), log(home, written, FORK, ["the good way"], 20)]


@every_format
@pytest.mark.parametrize("order", [1, -1], ids=["parent first", "fork first"])
def test_a_fork_repeats_nothing_and_shows_its_beginning(client, smith, logs, order):
    for path in logs[::order]:
        client.import_logs([path])
    client.import_logs(logs, restore=True)
    assert (contents(client, PARENT), contents(client, FORK)) == ([*SHARED, "a dead end"], ["the good way"])
    assert shown(client, FORK) == [*SHARED, "the good way"]
    for format in ("text", "markdown"):
        transcript = smith("show", FORK, "--format", format).stdout
        places = [transcript.index(text) for text in (PARENT, SHARED[1], "fork goes on")]
        assert places == sorted(places) and "dead end" not in transcript
    own = client.traces.list(FORK)[0].id
    first = client.traces.around(FORK, own, earlier=9, inherited=True)[0]
    assert (first.session, client.traces.get(FORK, first.id).content) == (PARENT, SHARED[0])


@every_format
@pytest.mark.parametrize("by_export", [False, True])
def test_forgetting_a_session_leaves_its_stored_forks_whole(client, smith, home, logs, written, by_export):
    second = log(home, written, LATER, ["a third way"], 30)
    if by_export:
        there = {"SMITH_HOME": str(home / "there")}
        smith("import", *logs, second, env=there)
        smith("import", "-", input=smith("export", env=there).stdout)
    else:
        client.import_logs([*logs, second])
    assert client.forget(session=PARENT, dry_run=True).forks == [FORK, LATER]
    assert FORK in smith("forget", "--session", PARENT, "--yes").stderr
    for path in (*logs, second):
        path.touch()
    client.import_logs([*logs, second])
    assert (shown(client, FORK), shown(client, LATER)) == (
        [*SHARED, "the good way"],
        [*SHARED, "a third way"],
    )
    assert (client.daemon.status().traces, ids(client.search("dead end"))) == (6, [])
    smith("doctor")


@every_format
def test_a_later_fork_comes_without_the_forgotten_messages(client, logs):
    client.import_logs(logs[:1])
    client.forget(session=PARENT)
    for _ in range(2):
        logs[1].touch()
        client.import_logs(logs[1:])
        assert shown(client, FORK) == ["the good way"]


@pytest.mark.parametrize("written", [claude, codex, opencode])
def test_so_does_it_in_a_store_that_has_only_the_export(client, smith, home, logs):
    there = {"SMITH_HOME": str(home / "there")}
    smith("import", logs[0], env=there)
    smith("forget", "--session", PARENT, "--yes", env=there)
    smith("import", "-", input=smith("export", env=there).stdout)
    client.import_logs(logs[1:])
    client.import_logs(logs)
    assert (ids(client.sessions.list()), shown(client, FORK)) == ([FORK], ["the good way"])


@every_format
def test_a_later_fork_comes_without_a_forgotten_trace_or_text(client, home, logs, written):
    client.import_logs(logs[:1])
    client.forget(session=PARENT, trace=client.traces.list(PARENT)[3].id)
    client.forget(text="three tab")
    client.import_logs([log(home, written, FORK, ["so three tables it is"], 20)])
    assert shown(client, FORK) == [SHARED[0], "[forgotten]les", SHARED[2], "so [forgotten]les it is"]
    assert b"three tab" not in b"".join(path.read_bytes() for path in home.glob(".smith/smith.db*"))


def test_a_later_fork_lacks_what_the_forgotten_session_went_on_to_say(client, home):
    client.import_logs([write(home / "p.jsonl", *claude(PARENT, [], 10)[:1])])
    client.forget(session=PARENT)
    client.import_logs([write(home / "p.jsonl", *claude(PARENT, [], 10))])
    client.import_logs([log(home, claude, FORK, ["the good way"], 20)])
    assert shown(client, FORK) == ["the good way"]


@pytest.mark.parametrize("parent_goes", [False, True])
def test_a_text_stays_out_of_a_fork_that_copied_only_the_end(client, home, parent_goes):
    client.import_logs([log(home, claude, PARENT, [], 10)])
    client.forget(text="three tab")
    if parent_goes:
        client.forget(session=PARENT)
    client.import_logs([write(home / "f.jsonl", *claude(FORK, ["so three tables"], 20)[3:])])
    assert contents(client, FORK) == ["so [forgotten]les"]


@pytest.mark.parametrize("written", [claude])
def test_the_export_of_a_fork_alone_or_as_a_chat_has_its_beginning(client, smith, home, logs):
    client.import_logs(logs)
    there = {"SMITH_HOME": str(home / "there")}
    smith("import", "-", input=smith("export", "--session", FORK).stdout, env=there)
    traces = smith("show", FORK, "--json", env=there).json["traces"]
    assert [trace["content"] for trace in traces] == [*SHARED, "the good way"]
    chats = [
        json.loads(line)["messages"] for line in smith("export", "--format", "openai").stdout.splitlines()
    ]
    assert [len(messages) for messages in chats] == [5, 5]


@pytest.mark.parametrize("written", [claude])
def test_a_trace_that_is_forgotten_from_a_fork_s_beginning_goes_from_both(client, logs):
    client.import_logs(logs)
    client.forget(session=FORK, trace="u1")
    client.import_logs(logs, restore=True)
    assert SHARED[1] not in shown(client, FORK) + shown(client, PARENT)
