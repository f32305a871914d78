"""Run a sweep: `python launch/sweep.py sweeps/lowresource.yaml`. The same as `asqp sweep`."""

try:
    from asqp.cli.sweep import sweep
except ModuleNotFoundError as error:
    raise SystemExit(f"{error}. Run `make install`, then `source .venv/bin/activate`.") from None

if __name__ == "__main__":
    sweep()
