"""A Ray cluster on this machine that sends nothing off it."""

import os
import secrets
import shutil
import signal
import site
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from asqp.sweep.hardware import Hardware

# Ray reads several of these when it is imported.
_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds to loopback, on Linux too
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_GRAFANA_HOST": "DISABLED",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",  # a run with no GPU sees none
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "TOKENIZERS_PARALLELISM": "false",
}
_TOKEN = secrets.token_hex(32)  # one per process: Ray keeps the first that it reads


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
def local_ray(hardware: Hardware, logs: Path) -> Iterator[Path]:
    """Starts Ray and gives a scratch folder. Ray's own logs are left in `logs/ray`.

    At its start Ray asks the cloud providers' metadata addresses where it is running, even with usage
    statistics off, unless `~/ray_bootstrap_config.yaml` exists. So it gets a home of its own that has one.
    """
    home = str(Path.home())
    # Ray's sockets lie 70 characters below this folder, and their paths may have about 100.
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) <= 16 else "/tmp"
    with (
        tempfile.TemporaryDirectory(prefix="asqp-", dir=parent, ignore_cleanup_errors=True) as name,
        environment(_ENVIRONMENT | {"RAY_AUTH_TOKEN": _TOKEN}),
    ):
        import ray

        scratch = Path(name)
        (scratch / "ray_bootstrap_config.yaml").write_text("{}")
        try:
            # Packages that were installed with `pip install --user` are found through the home folder.
            with environment({"HOME": name, "PYTHONUSERBASE": site.getuserbase()}):
                ray.init(
                    address="local",
                    num_cpus=hardware.cpus,
                    num_gpus=hardware.gpus,
                    object_store_memory=200_000_000,  # only job descriptions pass through it
                    include_dashboard=False,
                    log_to_driver=False,
                    runtime_env={"env_vars": {"HOME": home}},
                    _temp_dir=name,
                )
            if threading.current_thread() is threading.main_thread():
                # Ray's handler ends the process without a word. A batch system's stop is an interruption like Ctrl-C.
                signal.signal(signal.SIGTERM, signal.default_int_handler)
            yield scratch
        finally:
            ray.shutdown()
            if (ray_logs := scratch / "session_latest" / "logs").is_dir():
                shutil.rmtree(logs / "ray", ignore_errors=True)
                shutil.copytree(ray_logs, logs / "ray", symlinks=True)
