"""What `--dry-run` says of a sweep's hours and disk, beside what the sweep then takes.

    python benchmarks/estimates.py sweeps/lowresource.yaml --profile cpu

The estimate is taken twice: in an empty work directory, and in one that has this machine's measured throughput and
nothing else. `--throughput` takes that measurement from another sweep's work directory, in place of this sweep's own.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path


def size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(OSError):  # a checkpoint that has just been dropped
            total += path.lstat().st_size
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--throughput", type=Path)
    parser.add_argument("--keep", type=Path, help="A new folder to work in, which stays.")
    options, arguments = parser.parse_known_args()

    def command(workdir: Path, *more: str) -> list[str]:
        return [sys.executable, "-m", "asqp", "sweep", *arguments, "--workdir", str(workdir), *more]

    with tempfile.TemporaryDirectory() as scratch:
        workdir, measured = options.keep or Path(scratch, "runs"), Path(scratch, "measured")
        estimates = [json.loads(subprocess.check_output(command(workdir, "--dry-run", "--json")))["estimate"]]
        started, peak = time.monotonic(), 0
        with subprocess.Popen(command(workdir), stdout=subprocess.DEVNULL) as sweep:
            while sweep.poll() is None:
                with suppress(OSError):
                    peak = max(peak, size(workdir / "store/trainings"))
                time.sleep(0.25)
        seconds = time.monotonic() - started
        assert sweep.returncode == 0
        shutil.copytree((options.throughput or workdir) / "store/throughput", measured / "store/throughput")
        estimates.append(json.loads(subprocess.check_output(command(measured, "--dry-run", "--json")))["estimate"])
    print(f"Took {seconds:.0f} s, and {peak / 1e9:.1f} GB at the peak.")
    for found in estimates:
        time_, disk = 3600 * found["hours"], found["disk_bytes"]
        print(
            f"Estimated by {found['basis']}: {time_:.0f} s ({time_ / seconds - 1:+.0%}), "
            f"{disk / 1e9:.1f} GB ({disk / peak - 1:+.0%})."
        )


if __name__ == "__main__":
    main()
