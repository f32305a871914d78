"""The table of what the datasets hold, before and after rewriting."""

from collections import defaultdict
from statistics import fmean
from typing import Any

import polars as pl

from asqp.data.quads import POLARITIES
from asqp.plan.axes import described
from asqp.report.data_warnings import warning_notes
from asqp.report.results import Results
from asqp.report.table import Table, number

_COUNTS = ("sentences", "quads", *POLARITIES, "implicit_aspects", "implicit_opinions")


def data_table(results: Results) -> Table:
    sets: dict[tuple[str, str, str], list[dict[str, Any]]] = defaultdict(list)
    for split in results.sweep.get("data", ()):
        sets[split["dataset"], split["split"], ""].append(split)
    for made in results.sweep.get("rewrites", ()):
        attack = made["mode"] == "attack"
        part = {
            "fraction": made["fraction"] if made.get("fraction", 1) < 1 else None,
            "eval_limit": made.get("eval_limit"),
        }
        split = ", ".join(filter(None, ["test" if attack else "train", described(part, part)]))
        if made.get("subset") == "first" and part["fraction"]:
            split += " (first)"
        how = f"{made['mode']} by {made['teacher']}" + f", tau {made['tau']}" * (made["mode"] in ("hard", "bisada"))
        how += ", gate terms" * (made.get("gate") == "terms")
        # A log of asqp 0.1 counts sentences alone.
        total = sum(made["accepted"].values()) + made["sentences"] * (not attack)
        if any(part.values()):
            before = sets[made["dataset"], split, ""]
            before += [made.get("before", {"sentences": made["sentences"]})]
        sets[made["dataset"], split, how].append(made.get("after", {"sentences": total}))

    datasets = list(dict.fromkeys(cell["dataset"] for cell in results.chosen))
    names = sorted(
        (name for name in sets if name[0] in datasets),
        key=lambda name: (datasets.index(name[0]), ("train", "dev", "test").index(name[1].split(",")[0]), *name[1:]),
    )
    listed: list[tuple[Any, ...]] = [(*name[:2], name[2] or "none", *_means(sets[name])) for name in names]
    words, figures = ["dataset", "split", "rewriting"], [*_COUNTS, "words_per_sentence"]
    schema: dict[str, Any] = dict.fromkeys(words, pl.String) | dict.fromkeys(figures, pl.Float64)
    return Table(
        title=f"Data: {results.sweep['name']}, profile {results.sweep['profile']}",
        header=[name.replace("_", " ") for name in schema],
        rows=[[*row[:3], *(number(n, ".0f") for n in row[3:-1]), number(row[-1], ".1f")] for row in listed],
        left=len(words),
        notes=[
            "An augmented training set includes its originals, and an attack set does not. "
            "Where seeds or folds have different sentences, counts are means.",
            *warning_notes(results),
        ],
        frame=pl.DataFrame(listed, schema=schema, orient="row"),
    )


def _means(sets: list[dict[str, Any]]) -> list[float | None]:
    flat = [(dict.fromkeys(POLARITIES, 0) | each["polarities"] if "polarities" in each else {}) | each for each in sets]
    means = {name: fmean(each[name] for each in flat) if name in flat[0] else None for name in (*_COUNTS, "words")}
    words = means.pop("words")
    return [*means.values(), words and words / (means["sentences"] or 1)]
