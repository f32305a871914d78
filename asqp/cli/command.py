"""What all commands share: where notes go, and how bad input ends."""

import sys
from typing import Any

import click

from asqp.data.labels import MEANINGS
from asqp.errors import InputError, printable, quoted


def note(message: str) -> None:
    click.echo("\n".join(map(printable, message.split("\n"))), err=True)


def write_out(text: str) -> None:
    """In UTF-8, whatever the locale."""
    click.echo(text.encode(), nl=False)


def _polarities(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    for value in values:
        if value.rpartition("=")[2] not in MEANINGS or "=" not in value:
            raise click.BadParameter(f"{quoted(value)} is not WORD=MEANING, with one of {', '.join(MEANINGS)}.")
    return dict(value.rpartition("=")[::2] for value in values)


polarity_option = click.option(
    "--polarity",
    "polarities",
    multiple=True,
    metavar="conflict=skip",
    callback=_polarities,
    help="Map another polarity to positive, neutral, negative or skip. May be repeated.",
)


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
