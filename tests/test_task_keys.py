"""Which titles are one task, and that a task is still found once its words are masked or forgotten."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support import eventually, write

from smithd import Client
from smithd.client import launch
from smithd.daemon.tasks.titles import normalized

TOKEN = "gh" + "p_" + "a1B2" * 9
URL = "Fetch https://v.example/aBc"


def finish(client, title, result=None, key=None):
    token = client.tasks.claim(title, key=key).token
    return client.tasks.complete(title, key=key, token=token, result=result)


def is_stored(home, text):
    files = (file for file in (home / ".smith").iterdir() if file.is_file())
    return any(text.lower().encode() in file.read_bytes().lower() for file in files)


@pytest.mark.parametrize(
    "word",
    [
        *("Q3", "REPORT", "Report.", "(Ünï)", "Follow-Up", "GitHub", "macOS", "URLs", "V1.2", "Don't"),
        *("OAuth", "OAuth2", "WiFi", "McDonald's", "iPhone", "NumPy", "LinkedIn", "MySQL", "SQLite", "SaaS"),
        *("CI/CD", "Q3/Q4", "(A/B)", "TCP/IP", "U.S.", "U.S.A.,", "Node.js", ".NET", "'Big Report'"),
    ],
)
def test_ordinary_words_lose_their_case(word):
    for spelling in (word, word.lower(), word.upper().replace("'S", "'s")):
        assert normalized(f" Do\t{spelling} Now") == f"do {word.lower()} now"


@pytest.mark.parametrize(
    "word",
    [
        "https://v.example/ABC",
        "src/Main",
        "C:\\Users",
        "README.md",
        "Makefile.am",
        ".Rprofile",
        "A.7z",
        "dQw4w9WgXcQ",
        "aBc",
        "getUser",
        "-R",
        "AbCd",
        "XyZw",
        "kXqzt",
        "a/B",
        "API/V1",
        "App.js",
        "/tmp/My Big File.txt",
        "/tmp/My Big Folder",
        "C:\\Program Files\\My Old App",
        "'My Dir/a'",
        '"My Big File.txt"',
        "--out='Bob's Old Dir/a'",
    ],
)
def test_urls_paths_and_ids_keep_it(word):
    assert normalized(f"Do {word}") == f"do {word}"


@pytest.mark.parametrize("path", ["/tmp/My Big File.txt", "'My Dir/a'", "Src/", "https://v.example/A"])
def test_case_is_ignored_again_where_a_path_surely_ends(path):
    assert normalized(f"Read {path} Now") == f"read {path} now"


@pytest.mark.parametrize("title", ["Update Node.js", "Fix OAuth login", "Fix CI/CD", "U.S. report"])
def test_the_last_releases_ordinary_titles_are_found_in_any_case(client, title):
    finish(client, title, "old", key=title.lower())
    assert not client.tasks.filter_new([title, title.lower(), title.upper()]).titles


def test_a_key_of_the_last_release_finds_its_own_title_alone(home, client, smith):
    finish(client, URL, "old", key=URL.lower())
    assert client.tasks.once("fetch  https://v.example/aBc", lambda: "again") == "old"
    titles = [URL, URL.lower(), "fetch https://v.example/ABC"]
    assert client.tasks.filter_new(titles).titles == titles[1:]
    assert [client.tasks.once(title, lambda title=title: title) for title in titles] == ["old", *titles[1:]]
    lines = smith("export").stdout.splitlines(keepends=True)
    for name, order in (("forwards", lines), ("backwards", lines[::-1])):
        with Client(home=home / name) as other:
            other.import_logs([write(home / f"{name}.jsonl", *order)])
            assert [other.tasks.get(title).result for title in titles] == ["old", *titles[1:]]
    client.forget(text="v.example")
    assert client.tasks.get(URL).result == "old"
    assert client.tasks.filter_new([*titles, "fetch https://v.example/abC"]).titles == [
        "fetch https://v.example/abC"
    ]


def test_no_key_shows_a_secret_and_two_secrets_are_two_tasks(home, client):
    titles = [f"deploy {TOKEN}", f"deploy {TOKEN.replace('a1', 'c3')}"]
    for _ in range(2):
        assert [client.tasks.once(title, lambda title=title: titles.index(title)) for title in titles] == [
            0,
            1,
        ]
        assert client.tasks.once(titles[0], lambda: 2, key=lambda title: title.replace("_", "-").upper()) == 2
    assert finish(client, titles[0], key="job 17").key == "job 17"
    assert len(client.tasks.list()) == 4 and not is_stored(home, "a1B2a1B2")


def test_a_programs_result_stays_as_given(client):
    result = {"exit_code": 0, "stdout": TOKEN}
    assert client.tasks.once("t", lambda: result) == result
    client.redact()
    assert client.tasks.get("t").result == result


def make_old(database, title):
    """Give its tasks the key that release 0.1.0 gave this title."""
    with closing(sqlite3.connect(database, isolation_level=None)) as db:
        db.execute("UPDATE tasks SET key = ?", (title.lower(),))


def test_the_first_start_masks_what_the_last_release_stored_and_no_later_one_does(home, client, smith):
    title, printed = f"Deploy {TOKEN}", {"exit_code": 0, "stdout": TOKEN, "stderr": ""}
    finish(client, title, printed)
    own = {"token": TOKEN.replace("a1", "c3")}
    client.tasks.once(title, lambda: own, namespace="python")
    launch.stop(client.places)
    make_old(client.places.database, title)
    with closing(sqlite3.connect(client.places.database, isolation_level=None)) as db:
        db.execute("DELETE FROM state WHERE name = 'tasks_masked'")
    assert "a1b2a1b2" not in smith("export").stdout.lower()
    eventually(lambda: not is_stored(home, "a1B2a1B2"))
    again = smith("once", title, "--namespace", "default", "--", "echo", "ran", status=125)
    assert again.stdout == "[masked:github-token]"
    assert client.tasks.get(title, namespace="python").result == own
    finish(client, "a program's", printed)
    smith("daemon", "restart")
    assert client.tasks.get("a program's").result == printed


@pytest.mark.parametrize("way", ["redact", "import"])
def test_what_the_last_release_stored_of_a_secret_is_cleaned(home, client, smith, way):
    title = f"Deploy {TOKEN}"
    finish(client, title, {"exit_code": 0, "stdout": f"token: {TOKEN}\n", "stderr": ""})
    launch.stop(client.places)
    make_old(client.places.database, title)
    if way == "redact":
        smith("redact", "--yes")
    else:
        export = write(home / "export.jsonl", smith("export").stdout)
        launch.stop(client.places)
        (home / ".smith").rename(home / "old")
        smith("import", export)
    assert not is_stored(home, "a1B2a1B2")
    again = smith("once", title, "--namespace", "default", "--", "echo", "ran", status=125)
    assert again.stdout == "token: [masked:github-token]\n"


def test_a_forgotten_word_makes_no_task_run_again(home, client, smith):
    command = ["once", "pick kumquat", "--", "sh", "-c", "echo run >> runs; echo kumquat >&2"]
    smith(*command)
    smith("once", "print", "--", "echo", "kumquat")
    finish(client, "by key", key="Kumquat 1")
    before = smith("export").stdout
    client.forget(text="kumquat")
    smith("import", write(home / "before.jsonl", before))
    assert not is_stored(home, "kumquat")
    smith(*command)
    assert (home / "runs").read_text() == "run\n"
    assert not client.tasks.claim("", key="Kumquat 1").claimed
    assert smith("once", "print", "--", "echo", "kumquat", status=125).stdout == "[forgotten]\n"


def test_a_word_is_forgotten_among_bytes(client):
    finish(client, "t", {"exit_code": 0, "stdout_base64": "/2t1bXF1YXQ=", "stderr": ""})
    assert client.forget(text="kumquat").tasks == 1
    assert client.tasks.get("t").result["stdout_base64"] == "/1tmb3Jnb3R0ZW5d"


def test_forgetting_changes_none_of_smiths_labels(client, smith):
    smith("once", "t", "--", "false", status=1)
    before = smith("tasks", "--json").json
    for word in ("exit", "status", "stdout", "command", before["tasks"][0]["result"]["command_digest"][:12]):
        client.forget(text=word)
    assert smith("tasks", "--json").json == before


def test_a_holder_and_its_waiter_go_on_when_their_title_is_forgotten(client):
    with ThreadPoolExecutor() as pool, client.tasks.claiming("pick kumquat") as held:
        waiting = pool.submit(client.tasks.once, "pick kumquat", lambda: "again", timeout=20)
        eventually(lambda: client.tasks.stats()[0].waiting)
        client.forget(text="kumquat")
        held.result = "first"
    assert waiting.result() == "first"
