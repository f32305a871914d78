"""Showing how far a count has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress


def console_on(stream: TextIO, soft_wrap: bool = False) -> Console:
    """Plain lines where the stream is no terminal. A notebook asks for colour, and cannot move a cursor."""
    return Console(file=stream, soft_wrap=soft_wrap, force_jupyter=False, force_terminal=stream.isatty() and None)


@contextmanager
def counting(
    title: str, unit: str, stream: TextIO | None = None, bar: bool = True
) -> Iterator[Callable[[int, int | None], None]]:
    """On standard error: a bar in a terminal, and elsewhere a line for each tenth, or each thousand of no total."""
    console = console_on(stream or sys.stderr)
    progress = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = progress.add_task(title, total=None)

    def show(done: int, total: int | None) -> None:
        if console.is_terminal:
            if bar:
                progress.update(task, completed=done, total=total)
                progress.start()
        elif done and (10 * done // total > 10 * (done - 1) // total if total else done % 1000 == 0):
            console.print(f"{title.lower()}: {done}{f'/{total}' if total else ''} {unit}", highlight=False)

    try:
        yield show
    finally:
        if console.is_terminal:
            progress.stop()
