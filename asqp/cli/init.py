import json
import os
import shlex
from pathlib import Path

import click

from asqp.cli.command import Command, given_plugins, note, plugin_option, polarity_option, reading_options
from asqp.config.setting_check import checked_setting
from asqp.data.check import problems
from asqp.data.datasets import BUILT_IN, dataset_path, load_dataset, read_files
from asqp.data.options import ReadingOptions
from asqp.errors import InputError
from asqp.files import publish


@click.command(cls=Command)
@click.argument("data")
@click.option("--to", "file", type=click.Path(path_type=Path), default="sweep.yaml", show_default=True)
@polarity_option
@reading_options
@plugin_option
def init(
    data: str, file: Path, polarities: dict[str, str], categories: dict[str, str] | None = None, fill_down: bool = False
) -> None:
    """Write a sweep file that fits a file or folder of labelled sentences, and this machine."""
    from asqp.hardware import local_hardware
    from asqp.plan.starter import SCHEMA_FILE, division_for, starter

    if os.path.lexists(file):
        raise InputError(f"{file} exists already. Remove it, or give another file with --to.")
    options, division = ReadingOptions(categories or {}, fill_down), None
    if not dataset_path(data).is_dir():
        division = division_for(*read_files(data, polarities=polarities, note=note, options=options).popitem())
    dataset = division.dataset if division else load_dataset(data, polarities=polarities, note=note, options=options)
    path = Path(data).expanduser().resolve()
    for problem in problems(dataset.splits, folds=(division and division.folds) or 1):
        if problem.serious:
            note(f"Warning: {problem.message}")
    relative = Path(os.path.relpath(path, file.resolve().parent)).as_posix()
    named = data if data in BUILT_IN else f"./{relative}" if relative in BUILT_IN or relative[0] == "~" else relative
    plugins = [
        os.path.relpath(name, file.resolve().parent) if Path(name).is_file() else name for name in given_plugins()
    ]
    checked_setting("dataset", named, "DATA")
    try:
        publish(file, starter(path.stem, named, dataset, local_hardware(), polarities, plugins, options, division))
        publish(file.with_name(SCHEMA_FILE), _schema_text())
    except OSError as error:
        raise InputError(f"--to: {file} cannot be written ({error.strerror}). Give another file.") from None
    note(f"Wrote {file}, and {SCHEMA_FILE} for your editor. Next: asqp sweep {shlex.quote(str(file))}")


@click.command(cls=Command)
def schema() -> None:
    """Print the JSON Schema of sweep files."""
    click.echo(_schema_text(), nl=False)


def _schema_text() -> str:
    from asqp.config.schema import sweep_schema

    return json.dumps(sweep_schema()) + "\n"
