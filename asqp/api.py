"""The functions that `import asqp` offers. docs/api.md describes them. Each imports what it needs when it is called."""

from collections.abc import Iterable, Mapping, Sequence
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from asqp.addresses import address_error, is_address, workdir_of
from asqp.config.plugins import using
from asqp.data.options import ReadingOptions
from asqp.data.quads import Example, Quad
from asqp.errors import InputError, quoted, suggestion
from asqp.notes import note

if TYPE_CHECKING:
    import polars as pl

    from asqp.metrics.f1 import Counts
    from asqp.predict.model import Model

_Path = str | PathLike[str]


def run(
    file_or_dict: _Path | Mapping[str, Any],
    workdir: _Path = "runs",
    *,
    profile: str | None = None,
    set: Mapping[str, Any] | Sequence[str] = (),
    seeds: Sequence[int] | str | None = None,
    no_prune: bool = False,
    address: str | None = None,
    autoscaling: bool = False,
    time_budget: str | float | None = None,
    executor: str = "ray",
    dry_run: bool = False,
    only: Mapping[str, Any] | Sequence[str] = (),
    **settings: Any,
) -> "pl.DataFrame":
    """Runs what is missing of a sweep, writes its report, and gives the rows of `results.csv`.

    The options are those of `asqp sweep`. Any other keyword is a setting or a key, as if given with `--set`.
    """
    from asqp.config.settings import ABOUT
    from asqp.config.spec import KEYS
    from asqp.launcher.request import SweepRequest

    if settings.get("prune") in (True, False):
        no_prune = not settings.pop("prune")
    for name in settings.keys() - {*ABOUT, *KEYS}:
        if hint := suggestion(name, list(signature(run).parameters)[2:-1]):
            raise InputError(f"asqp.run has no option or setting {quoted(name)}.{hint}")
    changes = [set] if isinstance(set, str) else set
    if settings:
        if changes and not isinstance(changes, Mapping):
            raise InputError("set: with settings as keywords too, give it as a dict, such as {'prune.keep': 0.25}.")
        changes = {**dict(changes or {}), **settings}  # type: ignore[arg-type]
    file = file_or_dict if isinstance(file_or_dict, Mapping) else _path(file_or_dict, "file_or_dict")
    folder = workdir_of(workdir if is_address(str(workdir)) else _path(workdir, "workdir"), "workdir")
    options = (not no_prune, address, autoscaling, time_budget, executor)
    with using(installed=False):  # the sweep's plugins are in use for no longer than this call
        request = SweepRequest(file, folder, note, profile, changes, seeds, *options, _conditions(only))
        if dry_run:
            return _planned(request.dry_run())
        ending = request.launch()
        request.conclude(ending)
        if not ending.logged:
            return _planned(request.dry_run())

    from asqp.report.build import load_results, write_in_place

    found = load_results(folder, request.plan.spec.name, note)
    write_in_place(found, folder, note)
    return found.frame


def results(source: _Path = "runs", sweep: str | None = None) -> "pl.DataFrame":
    """The rows of `results.csv`, of the latest sweep in a folder, `s3://BUCKET/PREFIX` or `wandb://ENTITY/PROJECT`."""
    from asqp.report.build import load_results
    from asqp.store.sweeps import launch_order

    return load_results(str(source), sweep, note, launch_order(str(source))).frame


def read(
    path: _Path,
    *,
    polarities: Mapping[str, str] | None = None,
    plugins: Sequence[_Path] = (),
    categories: Mapping[str, str] | None = None,
    fill_down: bool = False,
) -> list[Example]:
    """The labelled sentences of a file in any format. `polarities` maps other ones, as in `{"conflict": "skip"}`."""
    from asqp.data.read import read_examples

    with using(plugins):
        return read_examples(
            _path(path, "path"), polarities=_checked(polarities), note=note, options=_options(categories, fill_down)
        )


def score(
    gold: _Path | Iterable[Example],
    predicted: _Path | Iterable[Example],
    *,
    by_position: bool = False,
    polarities: Mapping[str, str] | None = None,
    plugins: Sequence[_Path] = (),
    elements: str | Sequence[str] = Quad._fields,
    categories: Mapping[str, str] | None = None,
    fill_down: bool = False,
) -> "Counts":
    """Micro `precision`, `recall` and `f1` over exact quads, or over some of their `elements`, in percent."""
    from asqp.data.read import read_records
    from asqp.metrics.files import paired
    from asqp.metrics.sides import read_sides
    from asqp.metrics.subtasks import checked_elements, of_elements

    one, other = (
        side if isinstance(side, Iterable) and not isinstance(side, str) else _path(side, name)
        for side, name in ((gold, "gold"), (predicted, "predicted"))
    )
    known, options, chosen = (
        _checked(polarities),
        _options(categories, fill_down),
        checked_elements(elements, "elements"),
    )
    with using(plugins):
        if isinstance(one, Path) and isinstance(other, Path):
            sides = tuple(read_sides(one, other, None, known, note, options))
        else:
            sides = read_records(one, False, known, note, options), read_records(other, True, known, note, options)
    return of_elements(paired(sides[0], sides[1], by_position, note), chosen)


def load(path: _Path, device: str | None = None, *, plugins: Sequence[_Path] = ()) -> "Model":
    """The model in a folder that `asqp export` wrote. It runs on a GPU if there is one, unless `device` is `cpu`.

    A model of a plugin's method or template needs that plugin's file or module in `plugins`.
    """
    from asqp.predict.model import Model

    model = Model(_path(path, "path"), device, plugins)
    for message in model.notes:
        note(message)
    return model


def _path(value: Any, name: str) -> Path:
    if not isinstance(value, str | PathLike):
        raise InputError(f"{name}: {quoted(value)} is not a path. Give a str or a pathlib.Path.")
    if is_address(str(value)):
        raise address_error(str(value), name)
    return Path(value).expanduser()


def _checked(polarities: Mapping[str, str] | None) -> Mapping[str, str] | None:
    from asqp.data.labels import MEANINGS

    if wrong := [meaning for meaning in (polarities or {}).values() if meaning not in MEANINGS]:
        raise InputError(f"polarities: {quoted(wrong[0])} is not a meaning. Give one of {', '.join(MEANINGS)}.")
    return polarities


def _options(categories: Mapping[str, str] | None, fill_down: bool) -> ReadingOptions:
    names = [*categories, *categories.values()] if isinstance(categories, Mapping) else [None]
    if categories is not None and not all(isinstance(name, str) and name.strip() for name in names):
        raise InputError(
            f"categories: {quoted(categories)} is not allowed. Give names, as in {{'FOOD#QUALITY': 'food'}}."
        )
    return ReadingOptions(categories or {}, fill_down)


def _conditions(only: Mapping[str, Any] | Sequence[str]) -> list[str]:
    """As `--only` takes them."""
    if not isinstance(only, Mapping):
        return [only] if isinstance(only, str) else list(only)
    listed = {name: values if isinstance(values, list | tuple) else [values] for name, values in only.items()}
    return [
        f"{name}={','.join('null' if value is None else str(value) for value in its)}" for name, its in listed.items()
    ]


def _planned(described: dict[str, Any]) -> "pl.DataFrame":
    import polars as pl

    from asqp.launcher.dry_run import preview_text

    note(preview_text(described))
    rows = [cell["settings"] | run for cell in described["plan"] for run in cell["runs"]]
    return pl.DataFrame(rows, infer_schema_length=None, strict=False)
