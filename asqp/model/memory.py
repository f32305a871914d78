"""Going on with less when memory runs out."""

import gc
from collections.abc import Callable
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")

# CUDA's libraries and the CPU's allocator raise a plain RuntimeError.
_SIGNS = ("out of memory", "can't allocate memory", "CUBLAS_STATUS_ALLOC_FAILED")


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(sign in str(error) for sign in _SIGNS)


def release() -> None:
    """Hands what is no longer used back to the driver, for the other runs on the GPU too."""
    gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def fits(work: Callable[[], R], can_shrink: bool) -> R | None:
    """What `work` gives, or `None` if it ran out of memory and a smaller piece is left to try."""
    try:
        return work()
    except (RuntimeError, MemoryError) as error:
        if not (can_shrink and is_out_of_memory(error)):
            raise
    release()  # only now, since the exception holds the tensors of the failed pass
    return None


def in_halves(work: Callable[[list[T]], list[R]], batch: list[T]) -> list[R]:
    """`work` on the batch, or on its halves if it does not fit."""
    if (results := fits(lambda: work(batch), can_shrink=len(batch) > 1)) is not None:
        return results
    middle = len(batch) // 2
    return in_halves(work, batch[:middle]) + in_halves(work, batch[middle:])
