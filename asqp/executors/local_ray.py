"""A Ray cluster on this machine that sends nothing off it."""

import gc
import os
import secrets
import shutil
import signal
import site
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from asqp.errors import InputError
from asqp.executors.watchdog import watched
from asqp.hardware import Hardware

# Ray reads several of these when it is imported.
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",  # a run with no GPU sees none
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "TOKENIZERS_PARALLELISM": "false",
}
_ENVIRONMENT = QUIET | {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds to loopback, on Linux too
    "RAY_GRAFANA_HOST": "DISABLED",
}
_TOKEN = secrets.token_hex(32)  # one per process: Ray keeps the first that it reads


class Session(NamedTuple):
    """A Ray that this process is connected to."""

    #: For Tune's own files.
    scratch: Path
    dashboard: str | None
    #: The file with the token that the dashboard asks for, if the launcher made it up.
    token_file: str | None = None


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def guarded(token: str = _TOKEN) -> Iterator[Path]:
    """The environment for starting Ray's processes on this machine. Gives a scratch folder for `private_home`."""
    # Ray's sockets lie 70 characters below this folder, and their paths may have about 100.
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) <= 16 else "/tmp"
    with (
        tempfile.TemporaryDirectory(prefix="asqp-", dir=parent, ignore_cleanup_errors=True) as name,
        environment(_ENVIRONMENT | {"RAY_AUTH_TOKEN": token}),
    ):
        yield Path(name)


@contextmanager
def private_home(scratch: Path) -> Iterator[None]:
    """At its start Ray asks the cloud providers' metadata addresses where it is running, even with usage
    statistics off, unless `~/ray_bootstrap_config.yaml` exists. So it gets a home of its own that has one."""
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    # Packages that were installed with `pip install --user` are found through the home folder.
    # The dashboard has sockets in TMPDIR too, and waits a minute for them if that path is too long.
    with environment({"HOME": str(scratch), "PYTHONUSERBASE": site.getuserbase(), "TMPDIR": str(scratch)}):
        yield


@contextmanager
def own_stop_signal() -> Iterator[None]:
    """`ray.init` takes SIGTERM over, and then ends the process without a word. To us it is an interruption."""
    before = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, before if callable(before) else signal.default_int_handler)


def refuse_if_connected() -> None:
    """A second `ray.init` would fail, and clearing up after it would end the program's own Ray."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        raise InputError(
            "this process is connected to Ray already. Call ray.shutdown() first, and give the address if that is a "
            'cluster to run on, or use executor="process".'
        )


def shut_down() -> None:
    """Ray ends the whole process if one of its references is freed while it shuts down. Tune leaves some in cycles,
    which any thread may collect at any time."""
    import ray

    collecting = gc.isenabled()
    gc.disable()
    try:
        gc.collect()
        ray.shutdown()
    finally:
        if collecting:
            gc.enable()


@contextmanager
def local_session(hardware: Hardware, logs: Path, dashboard: bool = True) -> Iterator[Session]:
    refuse_if_connected()
    users_own = {"HOME": str(Path.home()), "TMPDIR": tempfile.gettempdir()}
    with guarded() as scratch, watched(scratch):
        import ray
        from ray._private import ray_constants

        ray_constants.ENABLE_RAY_CLUSTER = False  # in case the program imported Ray before the guard
        try:
            with private_home(scratch), own_stop_signal():
                context = ray.init(
                    address="local",
                    num_cpus=hardware.cpus,
                    num_gpus=hardware.gpus,
                    object_store_memory=200_000_000,  # only task descriptions pass through it
                    include_dashboard=None if dashboard else False,  # `None` goes on if it cannot start
                    log_to_driver=False,
                    runtime_env={"env_vars": users_own},
                    _temp_dir=str(scratch),
                )
            (token := scratch / "token").write_text(_TOKEN)  # the folder is the user's alone
            yield Session(scratch, context.dashboard_url and f"http://{context.dashboard_url}", str(token))
        finally:
            shut_down()
            if (ray_logs := scratch / "session_latest" / "logs").is_dir():
                shutil.rmtree(logs / "ray", ignore_errors=True)
                with suppress(OSError):  # a full disk
                    shutil.copytree(ray_logs, logs / "ray", symlinks=True)
