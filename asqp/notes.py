"""Telling the user something beside the result."""

from contextlib import suppress

import click

from asqp.errors import printable


def note(message: str) -> None:
    with suppress(BrokenPipeError):  # that nobody reads the notes any more is no reason to stop
        click.echo("\n".join(map(printable, message.split("\n"))), err=True)
