"""What all commands share: where notes go, and how bad input ends."""

import sys
from typing import Any

import click

from asqp.errors import InputError, printable


def note(message: str) -> None:
    click.echo("\n".join(map(printable, message.split("\n"))), err=True)


class Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            note(f"Error: {error}")
            sys.exit(2)
        except KeyboardInterrupt:
            note("Interrupted.")
            sys.exit(130)
