"""Work on many files at once, with only so much of it in memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

REMOTE_THREADS = 16
# Two spare, for reads that wait on storage.
_THREADS = min(REMOTE_THREADS, (os.cpu_count() or 1) + 2)
_BYTES_AT_ONCE = 256 * 2**20


def overlapped(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    is_remote: bool = False,
    size_of: Callable[[Item], int] = lambda item: 0,
) -> Generator[Result, None, None]:
    """In order, and only a little ahead of the reader. Closing it drops what has not begun."""
    threads = REMOTE_THREADS if is_remote else _THREADS
    begun: deque[tuple[Future[Result], int]] = deque()
    pool, held = ThreadPoolExecutor(threads), 0
    try:
        for item in items:
            size = size_of(item)
            while begun and (len(begun) >= 2 * threads or held + size > _BYTES_AT_ONCE):
                oldest, freed = begun.popleft()
                held -= freed
                yield oldest.result()
            begun.append((pool.submit(work, item), size))
            held += size
        for future, _ in begun:
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)
