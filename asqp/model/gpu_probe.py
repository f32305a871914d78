"""Tries one real operation on each kind of GPU that this process sees, and prints what it found as JSON.

It runs as a script in a process of its own, which keeps torch out of the launcher and leaves no memory on a GPU.
"""

import json
from typing import Any

import torch

#: A GPU that others have filled, or hold alone, may be free by the time of a run.
_OCCUPIED = ("out of memory", "busy or unavailable", "CUBLAS_STATUS_ALLOC_FAILED")


def probe() -> dict[str, Any]:
    cards: dict[str, dict[str, Any]] = {}
    try:
        if torch.version.cuda is None:
            raise RuntimeError("it was built without CUDA")
        torch.cuda.init()
        for index in range(torch.cuda.device_count()):
            card = torch.cuda.get_device_properties(index)
            if card.name not in cards:
                cards[card.name] = {"name": card.name, "memory": card.total_memory, "bf16": card.major >= 8}
                _multiply(torch.device("cuda", index), torch.bfloat16 if card.major >= 8 else torch.float32)
    except Exception as error:  # torch raises several kinds for a driver that does not suit it
        return {"cards": [], "fault": f"torch {torch.__version__}: {str(error).strip().splitlines()[0]}"}
    return {"cards": list(cards.values()), "fault": None}


def _multiply(device: torch.device, dtype: torch.dtype) -> None:
    try:
        ones = torch.ones(64, 64, device=device, dtype=dtype)
        total = (ones @ ones).sum(dtype=torch.float32).item()
    except RuntimeError as error:
        if any(sign in str(error) for sign in _OCCUPIED):
            return
        raise
    if total != 64**3:
        raise RuntimeError(f"a matrix product gave {total} in place of {64**3}")


if __name__ == "__main__":
    print(json.dumps(probe()))
