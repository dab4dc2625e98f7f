"""Work on many files at once, with only so much of it in memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item, Result = TypeVar("Item"), TypeVar("Result")

REMOTE_THREADS = 16
_BYTES_AT_ONCE = 256 * 2**20


def overlapped(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    is_remote: bool,
    size_of: Callable[[Item], int] = lambda item: 0,
) -> Generator[Result, None, None]:
    """Results come in order. Work that waits for a network gets more threads than cores."""
    threads = REMOTE_THREADS if is_remote else min(os.cpu_count() or 1, REMOTE_THREADS)
    begun: deque[tuple[Future[Result], int]] = deque()
    pool, held = ThreadPoolExecutor(threads), 0
    try:
        for item in items:
            size = size_of(item)
            while begun and (len(begun) >= 4 * threads or held + size > _BYTES_AT_ONCE):
                oldest, freed = begun.popleft()
                held -= freed
                yield oldest.result()
            begun.append((pool.submit(work, item), size))
            held += size
        for future, _ in begun:
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)
