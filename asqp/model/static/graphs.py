"""Capturing steps as CUDA graphs, and making sure that a replay does what the step does."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import torch
from torch import Tensor

from asqp.errors import CaptureFailed
from asqp.model.memory import is_out_of_memory, release

Step = Callable[[], None]

_MOST_GRAPHS = 512
#: Of a tensor's length. Sums in another order move bf16 gradients by far less, and a stale input by far more.
_TOLERANCE = 0.05


class Recorder(Protocol):
    def capture(self, step: Step) -> Step:
        """Takes the step once, and gives a function that replays it."""
        ...


class CudaRecorder:
    """Its graphs share one pool of memory. They may replay in any order, since a step leaves nothing in it."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._stream, self._pool = device, torch.cuda.Stream(device), torch.cuda.graph_pool_handle()

    def capture(self, step: Step) -> Step:
        with torch.cuda.device(self._device):
            current = torch.cuda.current_stream()
            self._stream.wait_stream(current)
            try:
                with torch.cuda.stream(self._stream):  # libraries set themselves up for a stream at its first use
                    step()
            finally:
                current.wait_stream(self._stream)
            graph = torch.cuda.CUDAGraph()
            try:
                with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
                    step()
            except RuntimeError as error:
                # Ending a capture that went wrong raises an error of its own, which leaves the context in doubt.
                if is_out_of_memory(error):
                    raise
                raise CaptureFailed(str(error.__context__ or error).partition("\n")[0]) from error
        return graph.replay


def recorder_for(device: torch.device) -> Recorder | None:
    return CudaRecorder(device) if device.type == "cuda" else None


class Graphs:
    """Runs steps, and replays those that come again.

    A step is taken as it is the first time, captured the second, and compared with its replay the third. By then its
    inputs and its dropout are others than at the capture, so whatever was frozen into the graph shows.
    """

    def __init__(self, device: torch.device, enabled: bool) -> None:
        self._device = device
        self._recorder = recorder_for(device) if enabled else None
        #: Why graphs were asked for and are not used.
        self.refusal = "CUDA graphs need an NVIDIA GPU" if enabled and not self._recorder else None
        self._seen: set[Hashable] = set()
        self._unchecked: dict[Hashable, Step] = {}
        self._checked: dict[Hashable, Step] = {}

    @property
    def enabled(self) -> bool:
        return self._recorder is not None

    def __len__(self) -> int:
        return len(self._checked) + len(self._unchecked)

    def run(self, key: Hashable, step: Step, written: Sequence[Tensor]) -> None:
        """Steps with one `key` must run the same operators on the same memory. Their results are in `written`."""
        if replay := self._checked.get(key):
            replay()
        elif replay := self._unchecked.get(key):
            self._check(key, step, replay, written)
        elif self._recorder is None:
            step()
        elif key in self._seen:
            self._unchecked[key] = self._recorder.capture(step)
        else:
            if len(self._seen) >= _MOST_GRAPHS:  # all go at once, as they share their pool and their workspaces
                self._forget()
                self._recorder = recorder_for(self._device)
            self._seen.add(key)
            step()

    @contextmanager
    def making_room(self) -> Iterator[None]:
        """Frees the graphs' memory for work that has run out of it. They stay off only if that helps."""
        was_enabled, self._recorder = self.enabled, None
        self._forget()
        try:
            yield
        except BaseException:
            self._recorder = recorder_for(self._device) if was_enabled else None
            raise
        if was_enabled:
            self.refusal = "The GPU has too little memory for CUDA graphs"

    def _check(self, key: Hashable, step: Step, replay: Step, written: Sequence[Tensor]) -> None:
        generator = generator_of(self._device)
        before, drawn = [tensor.clone() for tensor in written], generator.get_state()

        def rewind() -> None:
            generator.set_state(drawn)
            for tensor, saved in zip(written, before, strict=True):
                tensor.copy_(saved)

        step()
        if any(tensor.isnan().any() for tensor in written):  # a run that has diverged can prove nothing
            return
        expected = [tensor.clone() for tensor in written]
        rewind()
        replay()
        if all(map(_agree, written, expected)):
            self._checked[key] = self._unchecked.pop(key)
            return
        self._recorder, self.refusal = None, "The replay of a CUDA graph differed from the step that it captured"
        self._forget()
        rewind()
        step()

    def _forget(self) -> None:
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)
        self._seen, self._unchecked, self._checked = set(), {}, {}
        release()


def generator_of(device: torch.device) -> Any:
    """The generator that dropout draws from on this device, in a replay too."""
    if device.type != "cuda":
        return torch.default_generator
    torch.cuda.init()  # there are no generators before
    return torch.cuda.default_generators[torch.cuda.current_device() if device.index is None else device.index]


def _agree(found: Tensor, expected: Tensor) -> bool:
    if not expected.is_floating_point():
        return torch.equal(found, expected)
    error = torch.where(found == expected, 0, found - expected).norm()  # the score of an ended beam is infinite
    return bool(error <= _TOLERANCE * expected.nan_to_num(posinf=0, neginf=0).norm())
