"""Freeing the disk of what no sweep needs."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

from asqp.addresses import Workdir
from asqp.config.settings import OUTSIDE
from asqp.errors import InputError
from asqp.store import open_store
from asqp.store.checksums import StoredFile
from asqp.store.history import History, launched_sweeps, read_history
from asqp.store.store import CLAIM, END, Store


def clean_up(
    workdir: Workdir, weights: bool, dry_run: bool, note: Callable[[str], None], outdated: bool = False
) -> dict[StoredFile, int]:
    """The files that go, with their sizes. `note` is told of each kept model before it goes.

    Weights that a sweep kept stay. With `weights` they go, and with `outdated` those go that the sweep's last launch
    does not have. Those that a run has yet to score always stay.
    """
    store = open_store(workdir)
    if not store.exists():
        raise InputError(f"{workdir}: this is not a work directory. Give the --workdir of a sweep.")
    if dry_run:
        store.files.fetch()
        store.survey()
    partials = _sizes(iter(store.partials()))  # taking the lock deletes these
    with nullcontext() if dry_run else store.locked():
        found = partials | _sizes(_Cleaning(store, weights, outdated, dry_run, note).unneeded())
        for path in () if dry_run else found:
            path.unlink(missing_ok=True)
    return found


def amount(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def _sizes(paths: Iterator[StoredFile]) -> dict[StoredFile, int]:
    return {path: path.stat().st_size for path in paths if path.exists()}


class _Cleaning:
    def __init__(self, store: Store, weights: bool, outdated: bool, dry_run: bool, note: Callable[[str], None]) -> None:
        self._store, self._weights, self._outdated, self._note = store, weights, outdated, note
        self._verb = "Would delete" if dry_run else "Deleting"
        histories = {name: read_history(store, name) for name in sorted(launched_sweeps(store))}
        #: The runs of each training, in words.
        self._runs: dict[tuple[str, str], str] = {}
        for known in filter(None, histories.values()):
            self._runs |= _described(known)
        # Deleting a sweep's folder says that it will not be launched again.
        live = {name: history for name, history in histories.items() if store.sweep_folder(name).is_dir()}
        # A search that was extended may well choose its earlier winners again.
        self._unknown = [name for name, history in live.items() if history is None or history.searching]
        self._unfinished, self._planned = set[str](), set[tuple[str, str]]()
        for name, history in live.items():
            if history:
                runs = [run for cell in history.cells for run in cell.runs if run.planned]
                done = {key for run in runs for key in run.models} - {
                    key for run in runs if run.dev_f1 is None for key in run.models
                }
                self._unfinished |= {key for key in history.unfinished if not (key in done and store.has_weights(key))}
                self._planned |= {(name, key) for run in runs for key in (*run.models, *run.labellers)}

    def unneeded(self) -> Iterator[StoredFile]:
        store, spared = self._store, []
        if self._unknown:
            self._note(
                f"It is not known what these sweeps need: {', '.join(self._unknown)}. All checkpoints "
                + "and their weights " * (not self._weights)
                + "stay until they have been launched again, and any search has ended."
            )
        for key in sorted(set(store.trainings()) - self._unfinished):
            final, claims = store.checkpoint(key, END), store.claims(key)
            earlier = [name for name in claims if self._is_outdated(name.removesuffix(CLAIM), key)]
            released = list(claims) if self._weights else earlier if self._outdated else []
            yield from (claims[name] for name in released)
            if len(released) == len(claims) and (claims or self._weights or not self._unknown):
                if claims and final.exists():
                    self._note(f"{self._verb} the weights {' and '.join(self._owners(key))}.")
                yield final
            elif claims and len(earlier) == len(claims) and final.exists():
                spared.append(final.stat().st_size)
            if not self._unknown:
                yield from (path for path in store.checkpoint_files(key) if path != final)
        if spared:
            self._note(
                f"Models that only earlier launches or deleted sweeps have: {len(spared)}, in {amount(sum(spared))}. "
                "They stay. --outdated deletes them, and with --dry-run lists them."
            )
        for library in ("ray", "tune"):
            yield from filter(Path.is_file, store.files.folder.glob(f"sweeps/*/logs/{library}/**/*"))

    def _is_outdated(self, sweep: str, training: str) -> bool:
        return sweep not in self._unknown and (sweep, training) not in self._planned

    def _owners(self, training: str) -> list[str]:
        sweeps = dict.fromkeys(name.removesuffix(CLAIM) for name in sorted(self._store.claims(training)))
        return [f"of {name}: {self._runs.get((name, training), f'the training {training}')}" for name in sweeps]


def _described(history: History) -> dict[tuple[str, str], str]:
    return {
        (history.name, key): f"{label} {run.tag} (dev F1 {run.dev_f1:.2f})"
        for cell, label in reversed(list(zip(history.cells, history.labels(), strict=True)))
        for run in cell.finished
        for key in run.models
        if cell.settings["method"] != OUTSIDE
    }
