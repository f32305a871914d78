"""A stand-in for CUDA graphs on a CPU. Like them it replays operators on the memory that they first saw, and runs
none of the step's Python. Streams and pools are what it cannot show."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

#: A real capture fails at these.
_WAITS = ("_local_scalar_dense", "nonzero", "masked_select", "lift_fresh", "equal")


class CpuGraph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self._calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        assert func.overloadpacket.__name__ not in _WAITS, f"{func} cannot be captured"
        result = func(*args, **(kwargs or {}))
        if not func.is_view:
            self._calls.append((func, *tree_map_only(torch.Tensor, _alias, (args, kwargs or {}, result))))
        return result

    @torch.no_grad()
    def replay(self):
        for func, args, kwargs, then in self._calls:
            for old, new in zip(tree_leaves(then), tree_leaves(func(*args, **kwargs)), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def _alias(tensor):
    """The same memory, whatever becomes of the tensor's own shape."""
    return tensor.as_strided(tensor.shape, tensor.stride()).detach()


class CpuRecorder:
    def __init__(self):
        self.captures = self.replays = 0

    def capture(self, step):
        with CpuGraph() as graph:
            step()
        self.captures += 1

        def replay():
            self.replays += 1
            graph.replay()

        return replay
