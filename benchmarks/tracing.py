"""Listing the operators that torch runs. Tests and benchmarks use it."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only


class Trace(TorchDispatchMode):
    """Notes each operator with its arguments, of which tensors count by their shape and type. Views are left out."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[str, Any]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not (func.is_view or func.namespace == "profiler"):
            described = tree_map_only(torch.Tensor, lambda t: (tuple(t.shape), t.stride(), t.dtype), (args, kwargs))
            self.calls.append((str(func), described))
        return func(*args, **(kwargs or {}))
