"""A swarm of workers shares one work list. Each item is done once, although one worker crashes."""

import multiprocessing
import os
import time

from smithd import Client

PAGES = [f"crawl page {number}" for number in range(1, 13)]


def crawl(title: str) -> dict[str, object]:
    time.sleep(0.05)
    return {"words": len(title) * 100, "by": multiprocessing.current_process().name}


def work(home: str) -> None:
    with Client(home) as smith:
        # First take whatever is free, without waiting for anybody.
        for title in PAGES:
            with smith.tasks.claiming(title, namespace="site") as claim:
                if claim.claimed:
                    claim.result = crawl(title)
        # Then see the rest through: wait for their results, and take over from a holder that dies.
        for title in PAGES:
            smith.tasks.once(title, lambda title=title: crawl(title), namespace="site")


def crash(home: str) -> None:
    with Client(home).tasks.claiming(PAGES[0], namespace="site"):
        os._exit(1)


def main() -> None:
    with Client.temporary() as smith:
        home = smith.places.home
        for jobs in ([crash], [work] * 4):
            workers = [multiprocessing.Process(target=job, args=(home,)) for job in jobs]
            for worker in workers:
                worker.start()
            for worker in workers:
                worker.join()
        for task in reversed(smith.tasks.list(namespace="site").tasks):
            print(f"{task.title}: {task.status} by {task.result['by']}, on attempt {task.attempts}")


if __name__ == "__main__":
    main()
