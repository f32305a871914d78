"""Writing W&B runs."""

import json
import os
import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import wandb
from wandb.sdk.mailbox import HandleAbandonedError, MailboxClosedError

from asqp.config.spec import Wandb
from asqp.digests import digest
from asqp.tracking.account import logged_in, recorded_setting
from asqp.tracking.read import FORMAT, LIVE, SWEEP_FILE
from asqp.tracking.upload import upload_command

#: What writing a log raises when the disk is full, or wandb's service process has died.
WRITE_ERRORS = (OSError, wandb.Error, MailboxClosedError, HandleAbandonedError)
#: How long the server may take to open a run, and to take all of it.
_OPEN_SECONDS, _FINISH_SECONDS = 30, 60
#: So many logs are open at once at most. A further run gets its curves when it ends.
_MOST_LIVE = 256


def choose_mode(asked: str | None) -> tuple[str, str | None]:
    """`online` or `offline`, and a note for the user. `disabled` counts as offline: the tables need the logs."""
    asked = os.environ.get("WANDB_MODE") or asked or recorded_setting("mode")
    if asked in (None, "online") and logged_in():
        return (
            "online",
            "W&B: online, since you are logged in. WANDB_MODE=offline keeps the logs on this machine.",
        )
    if asked == "online":
        return "offline", "W&B: offline, since you are not logged in. Run `wandb login` to log online."
    return "offline", None


def _fitted(name: str) -> str:
    """At most the 128 characters that W&B takes. Two long names that differ anywhere stay different."""
    return name if len(name) <= 128 else f"{name[:40]}~{digest(name)[:6]}~{name[-80:]}"


def _log_new(run: Any, reached: dict[str, float], history: Sequence[Mapping[str, float]]) -> None:
    """`reached` has the last step of each curve that the run has already, and is brought up to date."""
    before = dict(reached)
    for row in history:
        if new := {name: row[name] for name in row if name != "step" and row["step"] > before.get(name, -1)}:
            run.log({"step": row["step"]} | new)
            reached |= dict.fromkeys(new, row["step"])


class Writer:
    def __init__(
        self, workdir: Path, options: Wandb, note: Callable[[str], None], ended: Callable[[Path], None] = lambda _: None
    ) -> None:
        """`ended` is given the folder of each log that is whole."""
        self._workdir, self._options, self._note, self._ended = workdir, options, note, ended
        self._environment = {name: os.environ.get(name) for name in ("WANDB_MODE", "WANDB_DATA_DIR")}
        self._mode, message = choose_mode(options.mode)
        self._started = False
        self.link: str | None = None
        #: By a run's key: its log that is open for the curves, and the last step that each of those has.
        self._live: dict[str, tuple[Any, dict[str, float]]] = {}
        if message:
            note(message)

    @property
    def is_online(self) -> bool:
        return self._mode == "online"

    def write_live(
        self, name: str, group: str, config: Mapping[str, Any], history: Sequence[Mapping[str, float]], kind: str
    ) -> None:
        """Adds what is new of `history` to a log that stays open until `write_run` completes it."""
        if config["key"] not in self._live:
            if len(self._live) >= _MOST_LIVE:
                return
            self._live[config["key"]] = self._opened(kind, name, group, {**config, LIVE: True}), {}
        _log_new(*self._live[config["key"]], history)

    def write_run(
        self,
        name: str,
        group: str,
        config: Mapping[str, Any],
        history: Sequence[Mapping[str, float]],
        summary: Mapping[str, Any],
        predictions: Sequence[Mapping[str, Any]],
        kind: str = "run",
    ) -> None:
        begun, reached = self._live.pop(config["key"], (None, {}))
        if begun:
            begun.config.update({"logged_at": time.time()}, allow_val_change=True)
        with self._closing(begun or self._opened(kind, name, group, config), summary["status"] == "failed") as run:
            _log_new(run, reached, history)
            if predictions:
                wandb.Table.MAX_ROWS = wandb.Table.MAX_ARTIFACT_ROWS = 10**9  # or rows are dropped silently
                rows = [list(row.values()) for row in predictions]
                table = wandb.Table(list(predictions[0]), [] if run.offline else rows)
                if run.offline:
                    table.data = rows  # this spares it working out each cell's type, which only an artifact has
                    # wandb would also make it an artifact, which names a staged copy by its absolute path. That is
                    # lost to `wandb sync` once the work directory has moved. A table that is a file already stays one.
                    table.bind_to_run(run, "predictions", "summary")
                run.summary["predictions"] = table
            run.summary.update(dict(summary))

    def write_sweep(self, config: Mapping[str, Any], summary: Mapping[str, Any], content: Mapping[str, Any]) -> None:
        with self._closing(self._opened("sweep", f"{config['sweep']}: plan", config["sweep"], config)) as run:
            path = Path(run.dir) / SWEEP_FILE
            path.write_text(json.dumps(content))
            run.save(str(path), base_path=run.dir, policy="end")
            run.summary.update(dict(summary))

    def close(self) -> None:
        """Leaves the process as it was found, for a program that goes on. A run of its own needs wandb's service."""
        while self._live:  # their runs go on in a later launch, with new logs
            with suppress(*WRITE_ERRORS):
                self._live.popitem()[1][0].finish()
        if self._started and wandb.run is None:
            with suppress(*WRITE_ERRORS):  # its process has died
                wandb.teardown()
        for name, value in self._environment.items():
            os.environ.pop(name, None) if value is None else os.environ.update({name: value})

    def _opened(self, kind: str, name: str, group: str, config: Mapping[str, Any]) -> Any:
        config = {**config, "asqp_log": kind, "asqp_format": FORMAT, "logged_at": time.time()}
        try:
            run = self._start(kind, name, group, config)
        except wandb.Error as error:
            if self._mode == "offline":
                raise
            self._go_offline(type(error).__name__)
            run = self._start(kind, name, group, config)
        if self._mode == "online":
            self.link = run.project_url
        if kind != "sweep":
            run.define_metric("*", step_metric="step")
        return run

    @contextmanager
    def _closing(self, run: Any, failed: bool = False) -> Iterator[Any]:
        """The run is closed only if all went well, so that a half-written one never counts as whole."""
        yield run
        started, folder = time.monotonic(), Path(run.dir).parent
        run.finish(exit_code=int(failed))
        self._ended(folder)
        if self._mode == "online" and time.monotonic() - started >= _FINISH_SECONDS:  # the log on disk is whole
            self._go_offline("the server stopped answering")

    def _go_offline(self, cause: str) -> None:
        self._note(f"W&B: going offline ({cause}). `{upload_command(self._workdir)}` uploads the logs later.")
        self._mode = "offline"

    def _start(self, kind: str, name: str, group: str, config: dict[str, Any]) -> Any:
        os.environ["WANDB_ERROR_REPORTING"] = "false"
        # Tables are staged here. By default that is a folder in the user's home, which nothing empties.
        os.environ["WANDB_DATA_DIR"] = str(self._workdir / "wandb" / "staging")
        os.environ["WANDB_MODE"] = self._mode
        self._started = True
        return wandb.init(
            project=self._options.project or os.environ.get("WANDB_PROJECT") or "asqp",
            entity=self._options.entity,
            dir=self._workdir,
            id=secrets.token_hex(6),
            name=_fitted(name),
            group=_fitted(group),
            job_type=kind,
            config=config,
            mode="online" if self._mode == "online" else "offline",
            reinit="create_new",
            settings=wandb.Settings(
                console="off",
                silent=True,
                init_timeout=_OPEN_SECONDS,
                finish_timeout=_FINISH_SECONDS,
                # The launcher writes the logs, so readings of its machine would not be the run's.
                x_disable_stats=True,
                x_disable_meta=True,
                x_disable_machine_info=True,
                x_save_requirements=False,
                disable_git=True,
                save_code=False,
            ),
        )
