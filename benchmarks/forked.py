"""The `asqp` command as a fork of a process that has done the slow imports. It starts seconds sooner."""

import multiprocessing
import os
import signal
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path

from asqp.cli.main import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *("asqp.cli.main", "asqp.launcher.launch", "asqp.methods", "nltk", "optuna", "torch._dynamo"),
        *(f"transformers.models.{name}" for name in ("t5.modeling_t5", "auto.modeling_auto", "auto.tokenization_auto")),
    ]
)


class Forked:
    """As much of `subprocess.Popen` as chaos.py needs. The process leads a session of its own."""

    def __init__(self, arguments: Sequence[str], folder: Path, environment: Mapping[str, str], output: Path) -> None:
        heard, said = _CONTEXT.Pipe(duplex=False)
        self._process = _CONTEXT.Process(target=_run, args=(arguments, folder, environment, output, said))
        self._process.start()
        said.close()
        self.pid: int = heard.recv()

    def poll(self) -> int | None:
        return self._process.exitcode

    def wait(self, timeout: float | None = None) -> int:
        self._process.join(timeout)
        if (status := self.poll()) is None:
            raise TimeoutError(f"process {self.pid} has not ended in {timeout} s")
        return status

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self) -> None:
        self._process.kill()


def _run(
    arguments: Sequence[str], folder: Path, environment: Mapping[str, str], output: Path, said: Connection
) -> None:
    multiprocessing.set_start_method("fork", force=True)  # as in a new interpreter
    os.setsid()
    os.chdir(folder)
    os.environ.update(environment)
    with output.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    said.send(os.getpid())
    main(arguments, prog_name="asqp")
