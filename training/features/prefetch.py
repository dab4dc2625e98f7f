"""Threads that prepare images while the model works. Pillow lets go of the GIL to do it."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
# Two spare, for reads that wait on storage.
THREADS = min(16, (os.cpu_count() or 1) + 2)


def prefetched(
    prepare: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """In order, and only a little ahead of the reader. Closing it drops what has not begun."""
    pool = ThreadPoolExecutor(THREADS)
    ahead: deque[Future[Result]] = deque()
    try:
        for item in items:
            ahead.append(pool.submit(prepare, item))
            if len(ahead) > 2 * THREADS:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
