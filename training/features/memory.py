"""Running out of GPU memory: a smaller batch, and then a clear failure."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from training.errors import PoserError

Result = TypeVar("Result")
# Only torch's CUDA allocator has an exception of its own. MPS, the driver and cuBLAS say these.
_SIGNS = ("out of memory", "ALLOC_FAILED")

logger = logging.getLogger(__name__)


class BatchLimit:
    """The most images that the device is given at once. It halves whenever memory runs out."""

    def __init__(self, size: int, purpose: str) -> None:
        self.size, self._purpose = size, purpose

    def attempt(self, count: int, work: Callable[[list[slice]], Result]) -> Result:
        """`work` gets `count` images' rows in parts that fit, and must be safe to start again."""
        while True:
            size = min(self.size, count)
            with needing_memory(f"{self._purpose}, even one image at a time"):
                try:
                    return work([slice(start, start + size) for start in range(0, count, size)])
                except RuntimeError as error:
                    if size == 1 or not is_out_of_memory(error):
                        raise
            # Outside the handler, whose traceback keeps the failed attempt's tensors alive.
            self.size = size // 2
            logger.warning("Out of GPU memory: trying to %s %d at once", self._purpose, self.size)


@contextmanager
def needing_memory(purpose: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise PoserError(
            f"The GPU has too little free memory to {purpose}. Stop other programs that use it, "
            "choose a smaller backbone, or set POSER_DEVICE=cpu."
        ) from error


def is_out_of_memory(error: Exception) -> bool:
    return any(sign in str(error) for sign in _SIGNS)
