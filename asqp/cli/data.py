import json
from collections import Counter
from pathlib import Path
from typing import Any, NoReturn

import click

from asqp.cli.command import Command, note, plugin_option, polarity_option, reading_options, write_out
from asqp.config.settings import DEFAULTS
from asqp.data.check import Problem, problems, unreadable
from asqp.data.datasets import load_dataset
from asqp.data.faults import Fault, by_kind, collecting, listed
from asqp.data.leaks import Leak, leaks
from asqp.data.options import ReadingOptions
from asqp.data.quads import POLARITIES, Example
from asqp.data.read import read_examples
from asqp.data.statistics import statistics
from asqp.data.write import csv_lines, json_line
from asqp.errors import InputError, printable

_SHOWN, _SHOWN_ROWS = 20, 100


@click.group()
def data() -> None:
    """Check or convert labelled sentences."""


@data.command(cls=Command)
@click.argument("path")
@click.option("--backbone", default=DEFAULTS["backbone"], show_default=True, help="Whose tokenizer is tried.")
@polarity_option
@reading_options
@plugin_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def check(
    path: str,
    backbone: str,
    polarities: dict[str, str],
    as_json: bool,
    categories: dict[str, str] | None = None,
    fill_down: bool = False,
) -> None:
    """All faults, problems and statistics of a file, a folder or a built-in dataset, as a sweep would split it."""
    from asqp.model.coverage import unknown_characters
    from asqp.model.locate import locate
    from asqp.model.positions import too_long

    dataset, options = None, ReadingOptions(categories or {}, fill_down)
    with collecting() as messages:
        dataset = load_dataset(path, polarities=polarities, note=note, options=options)
    if messages or not dataset:
        _refuse(by_kind(messages), problems(dataset.splits, ()) if dataset else [], as_json)
    for message in options.idle_notes():
        note(message)
    everything, leaked = [*dataset.train, *dataset.dev, *dataset.test], leaks(dataset.splits)
    found, model = problems(dataset.splits, leaked), locate(backbone)
    if unknown := unknown_characters(model, dataset.texts):
        found += unreadable(backbone, *unknown)
    else:
        note(f"{backbone} has no tokenizer.json within reach, so the text was not tried on it.")
    found += too_long(backbone, model, everything)
    report = statistics(everything) | {
        "splits": {name: statistics(examples) for name, examples in dataset.splits.items()},
        "categories": dict(Counter(quad.category for example in everything for quad in example.quads).most_common()),
        "unreadable_share": unknown and unknown[0],
        "problems": [_problem(problem) for problem in sorted(found, key=lambda problem: not problem.serious)],
        "faults": [],
        "leaks": list(map(_leak, leaked)),
    }
    write_out(json.dumps(report, indent=2) + "\n" if as_json else _text(report))


def _refuse(faults: list[Fault], found: list[Problem], as_json: bool) -> NoReturn:
    """With the problems of the rows that could be read, so that the file can be mended in one go."""
    placed = [problem for problem in map(_problem, found) if problem["places"]]
    if as_json:
        write_out(json.dumps({"faults": [fault._asdict() for fault in faults], "problems": placed}, indent=2) + "\n")
    lines = []
    for message, places in faults:
        lines += [": ".join([*places[:1], message]), *_rows(places) * (len(places) > 1)]
    raise InputError("\n".join([*lines, *_problem_lines(placed)]))


def _problem(problem: Problem) -> dict[str, Any]:
    return problem._asdict() | {"places": list(getattr(problem, "places", ()))}


def _problem_lines(found: list[dict[str, Any]]) -> list[str]:
    titled = ((f"{'Warning' if each['serious'] else 'Note'}: {each['message']}", each["places"]) for each in found)
    return [line for title, places in titled for line in (title, *_rows(places))]


def _rows(places: list[str]) -> list[str]:
    more = f" and {len(places) - _SHOWN_ROWS:,} more, which --json has" * (len(places) > _SHOWN_ROWS)
    return [f"  {listed(places[:_SHOWN_ROWS])}{more}"] * bool(places)


def _leak(leak: Leak) -> dict[str, Any]:
    def side(split: str, example: Example) -> dict[str, str | None]:
        return {"split": split, "place": example.origin and example.origin.place, "text": example.text}

    return {"kind": leak.kind, **side(leak.split, leak.example), "other": side(leak.other_split, leak.other)}


def _text(report: dict[str, Any]) -> str:
    columns = {"all": report} | report["splits"]

    def row(title: str, values: list[str]) -> str:
        return f"{title:18}" + "".join(f"{value:>9}" for value in values)

    def shares(title: str, counts: list[int]) -> str:
        return row(title, [f"{n / max(1, of['quads']):.1%}" for n, of in zip(counts, columns.values(), strict=True)])

    lines = [row("", list(columns))]
    lines += [row(name, [f"{of[name]:,}" for of in columns.values()]) for name in ("sentences", "quads")]
    lines += [shares(name, [of["polarities"].get(name, 0) for of in columns.values()]) for name in POLARITIES]
    for name in ("implicit_aspects", "implicit_opinions"):
        lines.append(shares(name.replace("_", " "), [of[name] for of in columns.values()]))
    categories = [f"{count:9,}  {name}" for name, count in report["categories"].items()]
    if len(categories) > _SHOWN:
        categories[_SHOWN - 5 : -4] = [f"{'...':>9}  --json has all"]
    lines += ["", f"{len(report['categories'])} categories, with their quads:", *categories]
    said = _problem_lines(report["problems"])
    return "".join(f"{printable(line)}\n" for line in (*lines, "", *(said or ["No problem was found."])))


@data.command(cls=Command)
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--format", "kind", type=click.Choice(["jsonl", "csv"]), default="jsonl", show_default=True)
@polarity_option
@reading_options
@plugin_option
def convert(
    file: Path, kind: str, polarities: dict[str, str], categories: dict[str, str] | None = None, fill_down: bool = False
) -> None:
    """Print a file of any format as JSON Lines or CSV."""
    examples = read_examples(
        file, polarities=polarities, note=note, options=ReadingOptions(categories or {}, fill_down)
    )
    write_out("".join(csv_lines(examples) if kind == "csv" else (json_line(example.to_json()) for example in examples)))
