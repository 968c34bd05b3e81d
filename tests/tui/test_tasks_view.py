"""The live view of tasks."""


async def test_it_follows_tasks_and_locks_and_shows_their_text_as_text(client, screen):
    async with screen() as driver:
        await driver.press("f2")
        await driver.sees("No tasks yet")
        token = client.tasks.claim("[b]crawl\x1b[2J", owner="worker-1").token
        client.locks.acquire("deploy", "worker-2")
        await driver.sees("pending", "[b]crawl", "worker-1", "locked", "worker-2", "1 unfinished")
        client.tasks.fail(key="[b]crawl\x1b[2j", token=token, reason="no route")
        await driver.sees("failed", "no route", "0 unfinished")
        await driver.press("f2", *"route")
        await driver.sees("everywhere", "Task in default", "failed · worker-1 · no route")
