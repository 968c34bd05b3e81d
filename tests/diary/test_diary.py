"""`smith diary`, in a real repository."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import write

from smithd import Client
from smithd.diary.diary import Diary


class Project:
    def __init__(self, smith, home):
        self._smith, self.root = smith, home / "shop"
        self.folder, self.bin = self.root / "diarium", home / "bin"
        self.root.mkdir()
        self.git("init", "-qb", "main")
        # Only the programs that a test puts here stand for the trackers.
        self.bin.mkdir()
        for program in ("git", "cat"):
            (self.bin / program).symlink_to(shutil.which(program))

    def git(self, *arguments):
        identity = ["-c", "user.name=dev", "-c", "user.email=dev@example.test"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=self.root, text=True)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "more")

    def __call__(self, *arguments, **options):
        return self._smith("diary", *arguments, cwd=self.root, env={"PATH": str(self.bin)}, **options)

    def write(self, ref, text="A lesson.", *flags, **options):
        return self("write", ref, "-", *flags, input=text, **options)

    def fill(self, *refs):
        return [self.folder / Diary(self.root, print).write(ref, f"Of {ref}.").name for ref in refs]

    def owed(self):
        return [debt.ref for debt in Diary(self.root, print).status()[1]]

    def program(self, name, script):
        write(self.bin / name, f"#!/bin/sh\n{script}\n").chmod(0o755)


@pytest.fixture
def diary(smith, home):
    return Project(smith, home)


def test_a_debt_is_settled_once_with_no_daemon(diary, home):
    diary.git("remote", "add", "origin", "git@example.test:acme/my_repo.git")
    said = diary("closed", "acme/my_repo#12", "--kind", "cancelled", "--title", "Parser")
    assert diary("status", "--json", status=1).json["owed"][0]["kind"] == "cancelled"
    written = diary.write("12", "  Cafe\u0301\r\nlesson \n", "--nothing-learned")
    (document,) = diary("read", "--json").json
    value = document["state"]["data"]["entry"]["value"]
    assert (value["text"], value["learned"], value["task"]["source"]) == (
        "Café\nlesson",
        "none",
        "github-unresolved",
    )
    assert "_my-repo_12_" in written.stdout
    diary("status")
    assert "has its entry" in diary.write("#12", status=1).stderr
    diary("closed", "12")
    diary.write("12")
    seed = (diary.root / ".env").read_text().partition("=")[2].strip()
    assert seed not in said.stdout + said.stderr + written.stdout + diary("verify").stdout
    assert (diary.root / ".env").stat().st_mode & 0o777 == 0o600
    assert ".env" not in diary.git("status", "--short")
    assert not (home / ".smith/smith.db").exists()


def test_exit_codes_the_cap_and_the_order_of_reading(diary):
    assert "Usage" in diary().stdout
    assert "Usage" in diary("nonsense").stdout
    diary("verify")
    diary("write", "a", "missing.txt", status=1)
    diary.write("a", " \n", status=1)
    diary.fill("a", "b", "c", "d")
    write(diary.folder / "rules.md", "Be brief.\ncap: 4\n")
    assert "cap is 4" in diary.write("e", "🌍🌍!", status=1).stderr
    diary.write("e", "🌍🌍")
    assert [line for line in diary("read").stdout.split("\n") if "Of" in line] == ["Of d.", "Of c."]
    assert len(diary("read", "--depth", "0", "--json").json) == 5
    assert diary("render").stdout.startswith("Of a.\n\n<sub>")


def test_a_key_is_never_put_into_a_tracked_file(diary):
    write(diary.root / ".env", "A=1")
    diary.commit()
    assert "git rm --cached" in diary.write("a", status=1).stderr
    diary.git("rm", "-q", "--cached", ".env")
    diary.write("a")
    assert (diary.root / ".env").read_text().startswith("A=1\nDIARIUM_SEED=")


def test_a_bad_file_is_a_finding_and_stops_writing(diary):
    first, second = diary.fill("a", "b")
    second.write_text(second.read_text().replace("Of b", "Of x"))
    assert "E-CANON" in diary.write("c", status=1).stderr
    assert "VALID" in diary("verify", first).stdout
    diary("verify", second, status=1)
    first.write_text("{")
    findings = diary("verify", "--json", status=1).json["findings"]
    assert [each.split(":")[0] for each in findings[:4]] == [
        first.name,
        second.name,
        "there is no genesis entry",
        "gap",
    ]
    assert "broken" in diary("read").stderr
    diary("read", "--json", status=1)
    assert "git first" in diary("mend", status=1).stderr


def test_a_lost_newest_entry_and_a_resealed_chain_are_noticed(diary, home, monkeypatch):
    diary.fill("a", "b")[1].unlink()
    assert "older git checkout" in diary("verify", status=1).stdout
    diary("accept")
    diary("verify")
    (diary.root / ".env").unlink()
    assert "--new-key" in diary.write("c", status=1).stderr
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("SMITH_HOME", str(home / "other"))
        diary.write("c", "x", "--new-key")
        elsewhere.setenv("SMITH_HOME", str(home / "third"))
        assert "the key changes" in diary("verify").stderr
    assert "did not have" in diary("verify", status=1).stdout
    diary.write("d", status=1)


def test_deleting_a_pending_file_settles_nothing(diary):
    diary("closed", "a/b")
    diary("closed", "a#b")
    shutil.rmtree(diary.folder / ".pending")
    assert diary.owed() == ["a/b", "a#b"]


def test_writers_at_once_leave_one_chain(diary):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(diary.write, "abcdef"))
    assert diary("verify", "--json").json["entries"] == 6


def test_a_fork_from_two_branches_is_explained_and_mended(diary):
    diary.fill("a")
    diary.commit()
    for branch, refs in {"one": "bc", "two": "de"}.items():
        diary.git("checkout", "-qb", branch, "main")
        diary.fill(*refs)
        diary.commit()
    diary.git("merge", "-q", "--no-edit", "one")
    assert "git branches" in diary("verify", status=1).stdout
    diary.write("f", status=1)
    diary("mend")
    assert diary("verify", "--json").json["entries"] == 5
    assert len(os.listdir(diary.folder / ".forked")) == 2


def set_cursor(diary, source, cursor):
    id = f"{source['type']}:{source.get('repo', '.')}"
    write(diary.folder / "settings.json", json.dumps({"sources": [source], "cursors": {id: cursor}}))
    return lambda: json.loads((diary.folder / "settings.json").read_text())["cursors"][id]


def test_beads_times_are_instants_and_a_tie_loses_nothing(diary):
    def close(id, at, **more):
        line = json.dumps({"id": id, "status": "closed", "closed_at": at} | more)
        write(diary.root / ".beads/issues.jsonl", line, "\n", mode="a")

    close("bd-old", "2026-03-02T11:00:00+02:00")
    assert diary("scan", "--json").json == {"owed": {"bd:.": []}}
    cursor = set_cursor(diary, {"type": "bd", "cwd": "."}, "2026-03-02T10:00:00Z")
    close("bd-a", "2026-03-02T03:00:00.123456789-08:00")
    close("bd-gone", "2026-03-03T00:00:00Z", status="tombstone")
    close("bd-note", "2026-03-03T00:00:00Z", _type="memory")
    diary("scan")
    diary.fill("bd-a")
    close("bd-b", "2026-03-02T11:00:00.123456789Z")
    diary("scan")
    assert (diary.owed(), cursor()) == (["bd-b"], "2026-03-02T11:00:00.123456Z")
    diary.program("bd", """echo '[{"id": "bd-a", "closed_at": "2026-03-04T00:00:00Z"}]'""")
    diary("scan")
    assert diary.owed() == ["bd-b", "bd-a"]
    wrapped = {"schema_version": 1, "data": [{"id": "bd-c", "closed_at": "2026-03-05T00:00:00Z"}]}
    diary.program("bd", f"echo '{json.dumps(wrapped)}'")
    diary("scan")
    assert diary.owed() == ["bd-b", "bd-a", "bd-c"]


def test_github_is_read_whole_or_keeps_its_cursor(diary):
    cursor = set_cursor(diary, {"type": "github", "repo": "acme/shop"}, "2026-03-02T10:00:00.500Z")
    diary.program("gh", "echo no network >&2; exit 4")
    assert "no network" in diary("scan").stderr
    assert cursor() == "2026-03-02T10:00:00.500Z"
    issues = [{"number": n, "closedAt": "2026-03-02T10:00:00Z", "title": "t"} for n in range(120)]
    listing = write(diary.bin / "issues", json.dumps(issues))
    diary.program(
        "gh",
        f"""[ $1 = api ] && echo '{{"id": 7, "node_id": "N"}}' || {{ [ $8 -gt 120 ] && cat {listing}; }}""",
    )
    diary("scan")
    diary.write("acme/shop#3")
    assert len(diary.owed()) == 119
    assert diary("read", "--json").json[0]["state"]["data"]["entry"]["value"]["task"]["id"] == "7"
    write(diary.folder / "settings.json", "{")
    diary("scan", status=1)


def test_smith_s_own_tasks_are_drafted_and_their_lessons_come_back(diary, smith):
    diary.write("bd-1", "Walruses need a retry.")
    assert smith("search", "--json", "walruses").json["hits"][0]["type"] == "diary"
    diary("track", "work")
    with Client() as client:
        for session, text in {"s": "Port the heron", "t": "Close bd-7 now", "u": "Close bd-77"}.items():
            client.sessions.create(id=session, project=str(diary.root))
            client.traces.add(session=session, role="user", content=text)
        claim = client.tasks.claim("Port", namespace="work", session="s")
        client.tasks.complete("Port", namespace="work", token=claim.token)
        diary("scan")
        assert diary.owed() == ["task:work/port"]
        assert "Port the heron" in diary("draft", "task:work/port").stdout
        drafted = diary("draft", "bd-7").stdout
        assert ("bd-7 now" in drafted, "bd-77" in drafted) == (True, False)
        diary("draft", "bd-9", status=1)
        diary.write("task:work/port", "Egrets differ.")
        assert "Egrets differ" in client.recall("do egrets differ?", project=str(diary.root)).text
        assert "Walruses" in client.brief(str(diary.root)).text
        assert client.brief("/elsewhere").text == ""


def test_a_debt_from_another_branch_does_not_block_its_checkout(diary):
    diary("status")
    diary.commit()
    diary.git("checkout", "-qb", "feature")
    diary("closed", "a-1", "--kind", "cancelled", "--title", "Parser")
    diary.commit()
    diary.git("checkout", "-q", "main")
    (debt,) = diary("status", "--json", status=1).json["owed"]
    assert (debt["ref"], debt["kind"], debt["title"]) == ("a-1", "cancelled", "Parser")
    diary.git("checkout", "-q", "feature")
    diary.write("a-1")
    assert diary.owed() == []


def test_the_key_is_never_sealed_into_an_entry(diary):
    diary("status")
    assert "holds the diary's key" in diary("write", "a-1", ".env", status=1).stderr
    assert diary("read", "--json").json == []


def test_an_env_in_utf16_is_left_alone_and_an_empty_seed_is_none(diary):
    (env := diary.root / ".env").write_text("A=1\n", "utf-16")
    assert "UTF-8" in diary.write("a-1", status=1).stderr
    assert env.read_text("utf-16") == "A=1\n"
    env.write_text("DIARIUM_SEED=\n")
    diary.fill("a-1", "a-2")
    assert diary("verify", "--json").json["warnings"] == []


def test_a_refused_mending_makes_no_key(diary):
    (first,) = diary.fill("a-1")
    shutil.copy(first, diary.folder / "copy.ust.json")
    (diary.root / ".env").unlink()
    assert "--new-key" in diary("mend", status=1).stderr
    assert not (diary.root / ".env").exists()


def test_a_misspelt_tracker_is_reported_at_its_first_scan(diary):
    write(diary.folder / "settings.json", json.dumps({"sources": [{"type": "beads"}]}))
    assert "type is unknown" in diary("scan").stderr


def test_a_subfolder_points_to_the_diary_above(diary, smith):
    diary.fill("a-1")
    (below := diary.root / "src").mkdir()
    assert f"the one in {diary.root.resolve()}" in smith("diary", "verify", cwd=below).stderr


def test_a_merge_conflict_in_the_beads_file_is_named_by_its_line(diary):
    write(diary.root / ".beads/issues.jsonl", '{"id": "bd-1", "status": "open"}\n<<<<<<< HEAD\n')
    diary("scan")
    assert "line 2 of" in diary("scan").stderr
