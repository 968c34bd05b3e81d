"""What counts as one project: wherever its repository lies, and never another repository."""

import os
import shutil
import subprocess
import uuid

import apsw
import pytest
from repositories import git, repository
from support import at, ids

from smithd.paths import Places


@pytest.fixture
def keep(client):
    """Store a session that edits a file, and a fact. Both have the word."""

    def keep(word, folder, **fields):
        client.sessions.create(id=word, project=str(folder), cwd=str(folder), **fields)
        client.traces.add(session=word, role="user", content=f"mind the {word}")
        edit = {"kind": "tool_call", "action": "edit", "paths": [f"{folder}/a.py"]}
        client.traces.add(session=word, role="assistant", content="an edit", **edit)
        client.facts.add(f"Always mind the {word}", project=str(folder))

    return keep


@pytest.fixture
def found(client):
    """The words that are found for a project, which every way of asking must agree on."""

    def found(project, facts=True):
        words = set(ids(client.sessions.list(project=str(project))))
        hits = client.search("mind", project=str(project))
        assert {hit.session for hit in hits if hit.session} == words
        if facts:
            assert {hit.snippet.split()[-1] for hit in hits if hit.type == "memory"} == words
        return words

    return found


@pytest.mark.parametrize("commit", [False, True])
@pytest.mark.parametrize("remote", [None, "shop"])
def test_a_moved_repository_keeps_its_history_and_its_successor_has_none(
    home, client, keep, found, remote, commit
):
    shop, store = repository(home / "shop", remote, commit), str(home / "deeper/store")
    keep("walrus", shop)
    os.renames(shop, store)
    assert found(store) == {"walrus"}
    brief = client.brief(store).text
    assert "session walrus" in brief
    assert "Always mind the walrus" in brief
    repository(home / "shop", commit=commit)
    assert (found(shop), client.brief(shop).text) == (set(), "")
    keep("pelican", shop)
    keep("otter", store)
    assert (found(store), found(shop)) == ({"walrus", "otter"}, {"pelican"})
    for folder, sessions in ((store, {"walrus", "otter"}), (shop, {"pelican"})):
        assert {change.session for change in client.blame(f"{folder}/a.py", root=folder)} == sessions
    assert {each.name: each.sessions for each in client.stats().projects} == {store: 2, str(shop): 1}
    client.forget(project=store)
    assert found(shop) == {"pelican"}


def test_a_move_to_another_disk_and_a_restore_keep_it_but_a_copy_does_not(home, keep, found):
    shop = repository(home / "shop", commit=True)
    keep("walrus", shop)
    shutil.copytree(shop, home / "copy")
    assert found(home / "copy") == set()
    shutil.rmtree(shop)
    assert found(home / "copy") == {"walrus"}
    shutil.copytree(home / "copy", shop)
    os.utime(f"{shop}/.git/description", (2e9, 2e9))
    assert found(shop) == {"walrus"}


def test_clones_and_worktrees_are_one_project_and_namesakes_are_not(home, keep, found):
    keep("walrus", repository(home / "a/shop", "shop", commit=True))
    keep("pelican", repository(home / "b/shop", "other"))
    keep("otter", f"/elsewhere{home}/c/shop")
    keep("seal", "/laptop/src/store", remote="example.com/team/shop")
    git(home / "a/shop", "worktree", "add", home / "tree")
    for folder in (home / "tree", repository(home / "fresh", "shop")):
        assert found(folder) == {"walrus", "seal"}
    assert found(repository(home / "c/shop")) == set()
    assert found("shop") == {"walrus", "pelican", "otter", "seal"}
    assert found("example.com/team/other") == {"pelican"}


def test_subfolders_belong_to_their_repository_but_not_to_a_plain_folder(home, client, keep, found):
    shop = repository(home / "src/shop")
    keep("walrus", f"{shop}/api")
    keep("pelican", repository(home / "src/shop/vendor/lib"))
    keep("otter", f"{shop}-two")
    keep("seal", shop)
    assert found(shop) == {"walrus", "seal"}
    assert found(f"{shop}/api") == {"walrus"}
    assert found(home / "src") == found(repository(home)) == set()
    assert [change.session for change in client.blame(f"{shop}/a.py", root=shop)] == ["seal"]


def test_what_is_stored_for_the_old_path_after_the_move_follows_it(home, smith, keep, found):
    shop = repository(home / "shop")
    keep("walrus", shop)
    os.rename(shop, home / "store")
    keep("pelican", shop)
    keep("otter", f"{shop}/api")
    repository(home / "shop")
    smith("daemon", "restart")
    assert (found(home / "store"), found(shop)) == ({"walrus", "pelican", "otter"}, set())


def test_a_changed_remote_keeps_the_history_and_leaves_the_template(home, client, keep, found):
    keep("walrus", repository(home / "template", "template"), remote="example.com/team/template")
    app = repository(home / "app", "template")
    keep("pelican", app, remote="example.com/team/template")
    git(app, "remote", "set-url", "origin", "https://example.com/team/app")
    keep("otter", app, remote="example.com/team/app")
    assert found(app) == found("app") == {"pelican", "otter"}
    assert "otter" not in found(home / "template")
    place = {"namespace": "project:example.com/team/template"}
    client.tasks.complete("tidy", token=client.tasks.claim("tidy", **place).token, **place)
    assert not client.search("tidy", project="app")
    client.forget(project="app")
    assert client.search("tidy", project="template")


def test_another_remotes_sessions_at_the_same_path_are_not_this_projects(home, keep, found):
    shop = repository(home / "shop", "shop")
    keep("walrus", shop, remote="example.com/team/earlier", created_at=at(0))
    keep("pelican", shop, remote="example.com/team/theirs", host=str(uuid.uuid4()))
    assert found(shop, facts=False) == set()


def test_a_diarys_lessons_move_too(home, client, smith):
    shop = repository(home / "shop")
    smith("diary", "status", cwd=shop)
    smith("diary", "write", "bd-1", "-", input="Pelicans need a flag.", cwd=shop)
    assert "Pelicans" in client.brief(shop).text
    os.rename(shop, home / "store")
    repository(home / "shop")
    assert "Pelicans" in client.brief(str(home / "store")).text
    assert not client.brief(shop).text


def test_the_daemon_notes_at_its_start_what_was_stored_without_a_repository(home, client, keep, found, smith):
    keep("walrus", home / "shop")
    repository(home / "shop")
    smith("daemon", "restart")
    os.rename(home / "shop", home / "store")
    assert found(home / "store") == {"walrus"}


def test_a_repository_that_its_first_session_makes_can_move(home, client, keep, found):
    keep("walrus", home / "shop")
    repository(home / "shop")
    client.traces.add(session="walrus", role="assistant", content="I ran git init.")
    os.rename(home / "shop", home / "store")
    assert found(home / "store") == {"walrus"}


def test_no_path_outlasts_its_records_and_the_repository_is_untouched(home, client, keep):
    shop = repository(home / "shop")
    files = subprocess.check_output(["ls", "-lRa", shop + "/.git"])
    keep("walrus", shop)
    client.forget(project=shop)
    assert subprocess.check_output(["ls", "-lRa", shop + "/.git"]) == files
    assert apsw.Connection(Places().database).execute("SELECT count(*) FROM project_records").get == 0
