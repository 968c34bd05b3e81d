"""Different conversations never become one, and one never becomes two or repeats."""

import gzip
import json
import shutil
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import at, claude_line, contents, write

from smithd import Client

OPENING = ["hi", "Hello! How can I help?"]
TALK = [f"{side} {n}" for n in range(1, 5) for side in ("question", "answer")]


def lines(texts, dated=False, start=0, numbered=False, **more):
    """A home-made log. A text keeps its role and time wherever it stands, if it is one of TALK."""
    for place, text in enumerate(texts):
        n = TALK.index(text) if text in TALK else place + start
        fields = {"role": ("user", "assistant")[n % 2], "content": text}
        fields |= {"timestamp": at(n).isoformat()} if dated else {}
        yield json.dumps(fields | ({"id": place + 1} if numbered else {}) | more) + "\n"


def conversations(client):
    return sorted(
        [trace.content for trace in client.traces.list(session.id, inherited=True)]
        for session in client.sessions.list()
    )


def aider(*words):
    turns = (f"#### question {word}\n\nanswer {word}\n\n" for word in words)
    return ["\n# aider chat started at 2026-03-02 10:00:00\n\n", *turns]


def cursor(texts):
    for n, text in enumerate(texts):
        message = {"content": [{"type": "text", "text": text}]}
        yield json.dumps({"role": ("user", "assistant")[n % 2], "message": message}) + "\n"


def whole(texts):
    return [json.dumps({"messages": [json.loads(line) for line in lines(texts)]})]


def agentsmith(texts):
    for n, line in enumerate(lines(texts, session_id="main")):
        yield json.dumps(json.loads(line) | {"id": str(n), "created_at": at(n).isoformat()}) + "\n"


STYLES = {
    "undated": lines,
    "dated": lambda texts: lines(texts, dated=True),
    "numbered": lambda texts: lines(texts, dated=True, numbered=True),
    "named": lambda texts: lines(texts, session="main"),
    "named and dated": lambda texts: lines(texts, dated=True, session="main"),
    "cursor": cursor,
    "one record": whole,
}
every_style = pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)


@pytest.mark.parametrize("style", [*STYLES.values(), agentsmith], ids=[*STYLES, "agentsmith"])
@pytest.mark.parametrize("together", [True, False])
def test_conversations_with_one_opening_ids_seconds_and_name_stay_apart(client, home, style, together):
    talks = [[*OPENING, f"count the {fruit}", f"many {fruit}", "thanks"] for fruit in ("apples", "pears")]
    talks.append(["count the plums", "many plums"])
    logs = [write(home / f"w{n}.jsonl", *style(talk)) for n, talk in enumerate(talks)]
    for paths in [logs] if together else [[log] for log in logs]:
        client.import_logs(paths)
    assert conversations(client) == sorted(talks)
    assert client.import_logs(logs, restore=True).traces == 0
    assert client.daemon.status().traces == 12


@every_style
def test_two_live_logs_part_when_they_go_on_differently(client, home, style):
    talks = [[*OPENING, f"count the {fruit}", f"many {fruit}"] for fruit in ("apples", "pears")]
    for size in range(1, 5):
        for n, talk in enumerate(talks):
            client.import_logs([write(home / f"w{n}.jsonl", *style(talk[:size]))])
    assert conversations(client) == talks


@every_style
def test_a_log_that_is_overwritten_holds_another_conversation(client, home, style):
    talks = [["count the apples", "many apples"], ["weigh the pears", "nine kilos of pears"]]
    for talk in talks:
        client.import_logs([write(home / "a.jsonl", *style(talk))])
    assert conversations(client) == talks


def test_a_log_that_starts_again_as_before_parts_when_it_differs(client, home):
    log = write(home / "a.jsonl", *lines([*OPENING, "apples?", "Many."]))
    client.import_logs([log])
    client.import_logs([write(log, *lines(OPENING))])
    client.import_logs([write(log, *lines(["pears?", "Few."]), mode="a")])
    assert conversations(client) == [[*OPENING, "apples?", "Many."], [*OPENING, "pears?", "Few."]]


@every_style
@pytest.mark.parametrize("moved", [False, True], ids=["in place", "moved"])
@pytest.mark.parametrize(
    "edited", [TALK[2:6], TALK[2:], TALK[:2] + TALK[4:], TALK], ids=["trimmed", "rolled", "cut", "grown"]
)
def test_a_log_that_is_trimmed_cut_or_grown_is_the_same_conversation(client, home, style, moved, edited):
    client.import_logs([log := write(home / "a.jsonl", *style(TALK[:6]))])
    if moved:
        log = log.rename(home / "b.jsonl")
    client.import_logs([write(log, *style(edited))])
    assert conversations(client) == [TALK if TALK[-1] in edited else TALK[:6]]
    client.import_logs([write(log, *style([*edited, *(text for text in TALK[6:] if text not in edited)]))])
    assert conversations(client) == [TALK]


@pytest.mark.parametrize("style", [lines, cursor, whole])
def test_an_edited_message_stands_beside_the_old_one(client, home, style):
    client.import_logs([log := write(home / "a.jsonl", *style(TALK))])
    client.import_logs([write(log, *style([*TALK[:2], "question two", *TALK[3:]]))])
    assert conversations(client) == [[*TALK[:3], "question two", *TALK[3:]]]


def script(name):
    return [*OPENING, f"I am {name}", "Anything else?", "no", "Goodbye!"]


def test_two_runs_of_one_script_stay_apart_from_a_pipe_and_from_files_that_go(client, smith, home):
    for name in ("Ann", "Bob"):
        smith("import", "-", input="".join(lines(script(name))))
    for name in ("Cy", "Di"):
        client.import_logs([log := write(home / f"{name}.jsonl", *lines(script(name)))])
        log.unlink()
    assert conversations(client) == [script(name) for name in ("Ann", "Bob", "Cy", "Di")]


@pytest.mark.parametrize(
    "fields", [{}, {"date": "2026-03-02"}, {"dated": True, "numbered": True}, {"session": "support"}], ids=str
)
def test_a_log_that_is_overwritten_after_the_same_opening_holds_another_conversation(client, home, fields):
    talks = [[*OPENING, f"{name} asks", f"for {name}"] for name in ("Ann", "Bob")]
    for talk in talks:
        client.import_logs([write(home / "a.jsonl", *lines(talk, **fields))])
    assert conversations(client) == talks


def test_two_users_or_repositories_never_share_a_session(client, home):
    records = (json.dumps(json.loads(whole(OPENING)[0]) | {"user": name}) + "\n" for name in ("ann", "bob"))
    logs = [write(home / "records.jsonl", *records)]
    logs += [
        write(home / f"{name}.jsonl", *lines(TALK[:size], user=name)) for name, size in (("c", 4), ("d", 6))
    ]
    logs += [write(home / words / ".aider.chat.history.md", *aider(*words)) for words in ("xy", "xyz")]
    for log in logs:
        client.import_logs([log])
    assert sorted(map(len, conversations(client))) == [2, 2, 4, 4, 6, 6]


def test_a_log_stays_its_session_when_its_folder_or_first_prompt_is_mended_or_it_is_rotated(client, home):
    for cwd in ("/src/shop", "/src/store"):
        client.import_logs([write(home / "dated.jsonl", *lines(TALK, True, cwd=cwd))])
    for first in ("lnit", "lint"):
        client.import_logs([write(home / ".aider.chat.history.md", *aider(first, "b", "c"))])
    client.import_logs([write(home / "logs/a.jsonl", *lines(["one", "two"]))])
    write(home / "logs/a.jsonl", *lines(["three"]), mode="a").rename(home / "logs/a.jsonl.1")
    client.import_logs([write(home / "logs/a.jsonl", *lines(["anew"])).parent])
    assert sorted(map(len, conversations(client))) == [1, 3, 8, 8]


def test_a_reply_does_not_replace_the_prompt_whose_id_it_has(client, home):
    fields = {"id": "1", "session_id": "s", "created_at": at(0).isoformat()}
    client.import_logs([write(home / "a.jsonl", *lines(["ping", "ping received"], **fields))])
    assert conversations(client) == [["ping", "ping received"]]


def test_an_edited_line_with_an_id_and_a_time_revises_its_message(client, home):
    client.import_logs([log := write(home / "a.jsonl", *lines(["one", "two"], True, numbered=True))])
    client.import_logs([write(log, *lines(["one", "two, mended"], True, numbered=True))])
    assert conversations(client) == [["one", "two, mended"]]


def test_lines_that_share_an_id_and_a_second_are_all_kept(client, home):
    talks = [["count the apples", "many"], ["count the pears", "few"]]
    log = write(home / "a.jsonl", *(line for talk in talks for line in lines(talk, True, numbered=True)))
    client.import_logs([log])
    client.import_logs([write(log, *lines(["count the plums"], True, numbered=True), mode="a")])
    client.import_logs([log], restore=True)
    assert conversations(client) == [[*talks[0], *talks[1], "count the plums"]]


def test_a_conversation_that_a_file_has_twice_is_stored_once(client, home):
    others = (whole([f"question {n}", "answer"])[0] + "\n" for n in range(600))
    record = whole(TALK)[0] + "\n"
    client.import_logs([write(home / "a.jsonl", record, record, *others, record)])
    assert (len(client.sessions.list()), client.daemon.status().traces) == (601, 1208)


def test_a_repeated_word_survives_trimming(client, home):
    client.import_logs([log := write(home / "a.jsonl", *cursor(["go", "ok", "more", "ok"]))])
    client.import_logs([write(log, *cursor(["more", "ok", "again", "ok"]))])
    assert conversations(client) == [["go", "ok", "more", "ok", "again", "ok"]]


def test_copies_archives_and_pipes_store_nothing_twice(client, smith, home):
    client.import_logs([log := write(home / "a.jsonl", *lines(TALK))])
    shutil.copy(log, home / "copy.jsonl")
    (home / "a.gz").write_bytes(gzip.compress(log.read_bytes()))
    with zipfile.ZipFile(home / "a.zip", "w") as archive:
        archive.write(log, "inner.jsonl")
    write(home / "older.jsonl", *lines(TALK[:4]))
    smith("import", "copy.jsonl", "a.gz", "a.zip", "older.jsonl", "-", input=log.read_text())
    client.import_logs([write(log, *lines(["more"]), mode="a")])
    client.import_logs([write(home / "copy.jsonl", *lines(["more"]), mode="a")])
    assert conversations(client) == [[*TALK, "more"]]
    assert client.sessions.list()[0].log == str(log)


def test_a_dry_run_counts_what_is_new_to_a_trimmed_log(client, home):
    client.import_logs([log := write(home / "a.jsonl", *lines(TALK[:6]))])
    report = client.import_logs([write(log, *lines(TALK[2:]))], dry_run=True)
    assert (report.traces, report.sessions, client.daemon.status().traces) == (2, 0, 6)


def test_the_same_words_on_another_day_are_another_conversation(client, home):
    for day in range(2):
        client.import_logs([write(home / f"{day}.jsonl", *lines(["ping", "pong"], True, start=day * 86_400))])
    assert conversations(client) == [["ping", "pong"]] * 2


def test_one_name_in_two_projects_is_two_sessions_also_in_one_file(client, home):
    def said(project, text, second):
        return next(lines([text], True, second, session="support", cwd=f"/src/{project}"))

    client.import_logs(
        [write(home / "a.jsonl", said("shop", "a", 0), said("blog", "b", 2), said("shop/x", "c", 4))]
    )
    client.import_logs([write(home / "b.jsonl", said("wiki", "d", 6))])
    assert conversations(client) == [["a", "c"], ["b"], ["d"]]
    client.forget(project="/src/blog")
    assert conversations(client) == [["a", "c"], ["d"]]


@pytest.mark.parametrize(
    ("name", "second", "sessions"),
    [
        ("ticket-4711", "bot.jsonl.1", 1),
        ("ticket-4711", "bot-2026-03-03.jsonl", 1),
        ("ticket-4711", "other.jsonl", 2),
        ("main", "bot.jsonl.1", 2),
        ("0e1f3a52-7c1d-4f0b-9a55-3d6c8b2e7f10", "elsewhere/other.jsonl", 1),
    ],
)
def test_a_name_joins_files_only_if_it_is_unique_or_they_are_one_log(client, home, name, second, sessions):
    client.import_logs([write(home / "bot.jsonl", *lines(TALK[:2], True, session=name))])
    client.import_logs([write(home / second, *lines(TALK[2:], True, session=name))])
    assert (len(conversations(client)), client.daemon.status().traces) == (sessions, 8)


def test_a_log_does_not_join_or_inherit_the_fate_of_a_session_with_its_name(client, home):
    client.traces.add(session="chat", role="user", content="mine")
    client.import_logs([write(home / "a.jsonl", *lines(["theirs"], session="chat"))])
    client.import_logs([write(home / "b.jsonl", *lines(["private"], session="main"))])
    client.forget(session="main")
    client.import_logs([write(home / "c.jsonl", *lines(["public"], session="main"))])
    assert conversations(client) == [["mine"], ["public"], ["theirs"]]


def test_another_store_s_session_of_the_same_name_stays_apart(client, smith, home):
    there = {"SMITH_HOME": str(home / "there")}
    smith("import", write(home / "a.jsonl", *lines(["theirs"], session="main")), env=there)
    client.import_logs([write(home / "b.jsonl", *lines(["ours"], session="main"))])
    for _ in range(2):
        smith("import", "-", input=smith("export", env=there).stdout)
    assert conversations(client) == [["ours"], ["theirs"]]


@pytest.mark.parametrize("style", [STYLES["numbered"], STYLES["undated"], agentsmith])
def test_an_export_overwrites_no_conversation_with_its_ids_seconds_and_path(client, smith, home, style):
    there = {"SMITH_HOME": str(home / "there")}
    talks = [[*OPENING, f"{name} asks", f"for {name}"] for name in ("Ann", "Bob")]
    smith("import", write(home / "there.jsonl", *style(talks[0])), env=there)
    client.import_logs([write(home / "here.jsonl", *style(talks[1]))])
    for _ in range(2):
        smith("import", "-", input=smith("export", env=there).stdout)
    assert conversations(client) == talks


def test_two_stores_programs_that_call_their_session_main_stay_apart(client, smith, home):
    with Client(home=home / "there") as there:
        there.traces.add(session="main", role="user", content="theirs")
        run = there.runs.create("main")
    client.traces.add(session="main", role="user", content="ours")
    smith("import", "-", input=smith("export", env={"SMITH_HOME": str(home / "there")}).stdout)
    assert (conversations(client), contents(client, client.runs.get(run.id).session)) == (
        [["ours"], ["theirs"]],
        ["theirs"],
    )


def test_an_undated_fork_comes_without_what_was_forgotten(client, home):
    client.import_logs([write(home / "a.jsonl", *lines([*TALK, "a dead end", "hm"]))])
    client.forget(text="answer 1")
    client.import_logs([write(home / "b.jsonl", *lines([*TALK[:4], "another way", "fine"]))])
    assert "answer 1" not in str(conversations(client))
    for session in client.sessions.list():
        client.forget(session=session.id)
    for _ in range(2):
        client.import_logs([write(home / "c.jsonl", *lines([*TALK, "a third way", "good"]))])
        assert conversations(client) == [["a third way", "good"]]


def test_what_was_forgotten_stays_out_of_a_log_that_is_trimmed_and_moved(client, home):
    client.import_logs([log := write(home / "a.jsonl", *lines(TALK))])
    (session,) = client.sessions.list()
    client.forget(session=session.id, trace=client.traces.list(session.id)[4].id)
    client.forget(text="swer 4")
    client.import_logs([write(log, *lines([*TALK[2:], "question 3"]))])
    assert conversations(client) == [[*TALK[:4], *TALK[5:7], "an[forgotten]", "question 3"]]
    client.forget(session=session.id)
    log.unlink()
    assert client.import_logs([write(home / "b.jsonl", *lines(TALK[3:7]))]).left_out == 1
    assert conversations(client) == []


def test_a_session_whose_project_was_blanked_is_still_its_log_s(client, home):
    client.import_logs([log := write(home / "a.jsonl", *lines(["for acme", "done"], cwd="/src/acme"))])
    client.forget(text="acme")
    log.touch()
    client.import_logs([log])
    assert (conversations(client), client.sessions.list()[0].project) == (
        [["for [forgotten]", "done"]],
        "/src/[forgotten]",
    )


def test_aider_s_log_may_lose_any_turn(client, home):
    log = home / ".aider.chat.history.md"
    for words in ("abcd", "acd", "cde"):
        client.import_logs([write(log, *aider(*words))])
    assert conversations(client) == [
        [f"{side} {word}" for word in "abcde" for side in ("question", "answer")]
    ]


def test_aider_s_answer_grows_in_place_and_two_repositories_stay_apart(client, home):
    one = write(home / "one/.aider.chat.history.md", *aider("a"))
    client.import_logs([one, write(home / "two/.aider.chat.history.md", *aider("a", "b"))])
    client.import_logs([write(one, "and more\n\n", *aider("c")[1:], mode="a")])
    assert conversations(client) == [
        ["question a", "answer a", "question b", "answer b"],
        ["question a", "answer a\n\nand more", "question c", "answer c"],
    ]


def test_a_long_log_is_told_from_its_copy_and_from_its_sibling_across_batches(client, home):
    def log(name, ending):
        """Its session `main` opens in the first batch, and goes on in a later one."""
        filler = lines([f"line {n}" for n in range(1200)], session=f"filler-{ending}")
        return write(home / name, *lines(OPENING, session="main"), *filler, *lines([ending], session="main"))

    for name, ending in (("a.jsonl", "apples"), ("copy.jsonl", "apples"), ("b.jsonl", "pears")):
        client.import_logs([log(name, ending)])
    assert [each for each in conversations(client) if len(each) < 9] == [
        [*OPENING, "apples"],
        [*OPENING, "pears"],
    ]
    assert client.daemon.status().traces == 2406


def test_claude_s_lines_with_one_id_and_second_are_no_fork_unless_they_say_the_same(client, home):
    client.import_logs([write(home / f"{id}.jsonl", claude_line(id, "u1", f"about {id}")) for id in "ab"])
    assert (contents(client, "a"), contents(client, "b")) == (["about a"], ["about b"])


def test_any_growing_trimming_and_moving_keeps_each_message_once(client, home):
    examples = iter(range(1000))

    @settings(max_examples=25)
    @given(st.lists(st.sampled_from(["grow", "trim", "move", "touch"]), max_size=6), st.booleans())
    def check(steps, dated):
        example = next(examples)
        said = [f"{example} says {n}" if n % 3 else "ok" for n in range(40)]
        first, last, log = 0, 8, home / f"{example}.jsonl"
        before = conversations(client)
        for number, step in enumerate(["touch", *steps]):
            if step == "move":
                log = log.rename(home / f"{example}-{number}.jsonl")
            last += 3 * (step == "grow")
            first += 2 * (step == "trim" and last - first > 6)
            client.import_logs([write(log, *lines(said[first:last], dated, start=first))])
        assert conversations(client) == sorted([*before, said[:last]])

    check()
