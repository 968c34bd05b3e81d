"""The examples of agent-diaries' README. An `agentId` is a namespace, and a storage adapter is a hub."""

from concurrent.futures import ThreadPoolExecutor

from smithd import Client

HOUR = 3_600_000


def quick_start(tasks):
    def agent(count):
        if not (claim := tasks.claim("Count the crates")):
            return tasks.result("Count the crates")
        return tasks.complete("Count the crates", token=claim.token, result=count).result

    assert [agent(40), agent(41)] == [40, 40]


def forced_rerun(tasks):
    assert tasks.has("Count the crates") and not tasks.has("Count the barrels")
    tasks.set_result("Count the crates", result=42)
    assert tasks.result("Count the crates") == 42


def execute_once(tasks):
    runs = []
    with ThreadPoolExecutor(10) as pool:
        results = pool.map(lambda _: tasks.once("Weigh", lambda: runs.append(1) or "9 t"), range(10))
        assert set(results) == {"9 t"} and runs == [1]


def swarm(tasks):
    with ThreadPoolExecutor(50) as pool:
        assert sum(pool.map(lambda _: tasks.claim("Ring the bell").claimed, range(200))) == 1


def expiry(tasks):
    tasks.configure("tides", ttl_ms=24 * HOUR)
    assert tasks.claim("Low water", "tides").task.ttl_ms == 24 * HOUR
    claim = tasks.claim("High water", "tides", ttl_ms=HOUR)
    assert claim.task.ttl_ms == HOUR
    assert tasks.complete("High water", "tides", token=claim.token, ttl_ms=6 * HOUR).ttl_ms == 6 * HOUR


def lifecycle(tasks):
    claim = tasks.claim("Call the pilot")
    assert claim.task.status == "pending"
    tasks.fail("Call the pilot", token=claim.token, reason="no answer")
    latest = tasks.list()[0]
    assert (latest.status, latest.reason) == ("failed", "no answer")


def batches(tasks):
    tasks.set_result("Dock 2", "docks", result="clear")
    jobs = [{"title": f"Dock {number}", "number": number} for number in (1, 2, 3)]
    assert [job["number"] for job in tasks.filter_new(jobs, "docks")] == [1, 3]
    for claim in filter(None, tasks.claim_many([job["title"] for job in jobs], "docks")):
        tasks.complete(claim.task.title, "docks", token=claim.token, result="swept")
    assert [tasks.result(job["title"], "docks") for job in jobs] == ["swept", "clear", "swept"]


def diagnostics(tasks):
    (stats,) = tasks.stats("docks")
    assert (stats.claims, stats.pending, stats.done, stats.failed) == (3, 0, 3, 0)
    assert stats.oldest_at <= stats.active_at


def export_and_import(tasks):
    snapshot = tasks.export("docks")
    tasks.set_result("Dock 1", "spare", result="flooded")
    tasks.import_state(snapshot, "spare")
    assert [tasks.result(title, "spare") for title in ("Dock 1", "Dock 2")] == ["flooded", "clear"]
    tasks.import_state(snapshot, "spare", replace=True)
    assert tasks.result("Dock 1", "spare") == "swept"


def pruning(tasks):
    events = tasks.subscribe("weather")
    tasks.set_result("Forecast", "weather", result="fog", ttl_ms=1)
    assert next(event.title for event in events if event.type == "expired") == "Forecast"
    assert not tasks.has("Forecast", "weather") and tasks.result("Forecast", "weather") is None
    assert tasks.prune("weather").removed == 1


def custom_hashing(tasks):
    def ship(title):
        return title.partition("/")[0]

    assert tasks.once("tern/morning", lambda: "inspected", key=ship) == "inspected"
    assert not tasks.claim("tern/evening", key=ship("tern/evening"))


if __name__ == "__main__":
    with Client.temporary() as smith:  # As its in-memory storage, this leaves nothing behind.
        quick_start(smith.tasks)
        forced_rerun(smith.tasks)
        execute_once(smith.tasks)
        swarm(smith.tasks)
        expiry(smith.tasks)
        lifecycle(smith.tasks)
        batches(smith.tasks)
        diagnostics(smith.tasks)
        export_and_import(smith.tasks)
        pruning(smith.tasks)
        custom_hashing(smith.tasks)
