"""Working a few items ahead on other cores, for work that releases the GIL, as decoding does."""

from __future__ import annotations

import os
import sys
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Callable, Iterable, Iterator, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def run_ahead(
    work: Callable[[_Item], _Result], items: Iterable[_Item], most_workers: int = 16
) -> Iterator[tuple[_Item, Future[_Result]]]:
    """Each item with its job, in order. Only a few jobs exist at a time, however many items there are."""
    workers = min(usable_cores(), most_workers)
    jobs: deque[tuple[_Item, Future[_Result]]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        try:
            for item in items:
                jobs.append((item, pool.submit(work, item)))
                if len(jobs) > 2 * workers:
                    yield jobs.popleft()
        except Exception:
            yield from jobs  # what came before the fault still counts
            raise
        yield from jobs
