"""A conversation that goes from one machine to another and back."""

from .test_writing import go_on, written


def test_what_another_machine_said_comes_back_as_the_same_conversation(stored, smith, client, home):
    there = {"SMITH_HOME": str(home / "there")}
    smith("import", "-", input=smith("export").stdout, env=there)
    log = written(smith("resume", "old", "--json", env=there), home)
    go_on(log, "now the jars", "Filled.")
    smith("import", log, env=there)
    smith("import", "-", input=smith("export", env=there).stdout)
    log.unlink()
    assert smith("show", "old").stdout == smith("show", "old", env=there).stdout
    assert len(client.search("runny").hits) == len(client.search("jars").hits) == 1

    second = written(smith("resume", "old", "--json"), home)
    go_on(second, "and the lids", "Screwed on.")
    assert client.import_logs([second]).traces == 2
    shown = smith("show", "old").stdout
    places = [shown.index(text) for text in ("why is the jam", "now the jars", "and the lids")]
    assert places == sorted(places) and shown.count("now the jars") == 1
