"""What all commands share: where notes go, and how bad input ends."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from asqp.addresses import address_error, is_address, is_s3, workdir_of
from asqp.data.labels import MEANINGS
from asqp.errors import InputError, quoted
from asqp.notes import note as note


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


def _categories(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    for value in values:
        if not all(part.strip() for part in value.partition("=")):
            raise click.BadParameter(f"{quoted(value)} is not THEIRS=YOURS, such as 'FOOD#QUALITY=food quality'.")
    return dict(value.partition("=")[::2] for value in values)


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command `--category` and `--fill-down`, as its parameters `categories` and `fill_down`."""
    command = click.option("--fill-down", is_flag=True, help="A row without a text has that of the row above.")(command)
    said = "Give a category another name, or skip its quads with THEIRS=skip. May be repeated."
    names = "--category", "categories"
    return click.option(*names, multiple=True, metavar="THEIRS=YOURS", callback=_categories, help=said)(command)


plugin_option = click.option(
    "--plugin",
    multiple=True,
    metavar="FILE",
    expose_value=False,
    callback=lambda context, _, names: context.meta.update(plugins=names),
    help="Run this plugin's file or module. May be repeated.",
)


def given_plugins() -> tuple[str, ...]:
    """Those of `--plugin`. They and the installed ones are in use while a command that has the option runs."""
    context = click.get_current_context(silent=True)
    return tuple(context.meta.get("plugins", ())) if context else ()


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Addresses are noted as they were typed, since a `Path` has only one of their two slashes."""
        values = (arg.partition("=")[2] if arg.startswith("--") else arg for arg in args)
        ctx.meta["addresses"] = {Path(value): value for value in values if is_address(value) or is_s3(value)}
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            for param in self.params:
                if isinstance(path := ctx.params.get(param.name or ""), Path) and path in ctx.meta.get("addresses", ()):
                    place = param.opts[0] if isinstance(param, click.Option) else param.human_readable_name.strip("[]")
                    if param.name != "workdir":
                        raise address_error(ctx.meta["addresses"][path], place)
                    ctx.params["workdir"] = workdir_of(ctx.meta["addresses"][path], place)
            if "plugins" in ctx.meta:
                from asqp.config.plugins import using

                ctx.with_resource(using(given_plugins()))
            return super().invoke(ctx)
        except InputError as error:
            note(f"Error: {error}")
            sys.exit(2)
        except KeyboardInterrupt:
            note("Interrupted.")
            sys.exit(130)
