"""Freeing the disk of what no sweep needs, as each was last launched."""

import json
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

from asqp.errors import InputError
from asqp.sweep.board import FORMAT, STATUS_FILE
from asqp.sweep.search.schedule import CLAIM, UNTUNED
from asqp.sweep.store import END, Store


def clean_up(workdir: Path, weights: bool, dry_run: bool, note: Callable[[str], None]) -> dict[Path, int]:
    """The files that go, with their sizes. With `weights`, kept final weights go too, unless a run is to score them."""
    store = Store(workdir)
    if not (store.workdir / "store" / "format.json").is_file():
        raise InputError(f"{workdir}: this is not a work directory. Give the --workdir of a sweep.")
    partials = _sizes(iter(store.partials()))  # taking the lock deletes these
    with nullcontext() if dry_run else store.locked():
        found = partials | _sizes(_unneeded(store, weights, note))
        for path in () if dry_run else found:
            path.unlink(missing_ok=True)
    return found


def _sizes(paths: Iterator[Path]) -> dict[Path, int]:
    return {path: path.lstat().st_size for path in paths if path.is_file()}


def _unneeded(store: Store, weights: bool, note: Callable[[str], None]) -> Iterator[Path]:
    needs = {folder.name: _trainings(folder) for folder in store.workdir.glob("sweeps/*") if folder.is_dir()}
    if unknown := [name for name, trainings in needs.items() if trainings is None]:
        note(
            f"It is not known what these sweeps need: {', '.join(sorted(unknown))}. All checkpoints "
            + "and their weights " * (not weights)
            + "stay until they have been launched again, and any search has ended."
        )
    for key in store.trainings():
        folder, final = store.training_folder(key), store.checkpoint(key, END)
        if any(trainings and trainings.get(key) for trainings in needs.values()):
            continue
        claims = {
            path: needs.get(path.name.removeprefix("kept-by-").removesuffix(CLAIM), {})
            for path in folder.glob("kept-by-*")
        }
        stale = [path for path, theirs in claims.items() if weights or not (theirs is None or key in theirs)]
        yield from stale
        if len(stale) == len(claims) and (claims or weights or not unknown):
            yield final
        if not unknown:
            yield from (path for path in folder.glob("*.pt") if path != final)
    yield from store.workdir.glob("sweeps/*/logs/ray/**/*")
    yield from store.workdir.glob("sweeps/*/logs/tune/**/*")


def _trainings(folder: Path) -> dict[str, bool] | None:
    """A sweep's trainings, and whether each has a run that is left to do. `None` if that cannot be told."""
    trainings: dict[str, bool] = {}
    try:
        status = json.loads((folder / STATUS_FILE).read_bytes())
        if status["format"] > FORMAT:
            return None
        trials = [trial for study in status["searches"] for trial in study["trials"]]
        for run in (run for owner in (*trials, *status["cells"]) for run in owner["runs"]):
            # A search that was extended may well choose its earlier winners again, whose runs are not in the status.
            if (key := run["training_key"]).startswith(UNTUNED):
                return None
            trainings[key] = trainings.get(key, False) or run["status"] not in ("finished", "pruned")
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return trainings
