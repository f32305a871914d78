"""The command that uploads a work directory's logs to W&B."""

import shlex
from pathlib import Path


def upload_command(workdir: Path | None = None) -> str:
    """A bare `wandb sync` looks in ./wandb, and passes over the logs that were begun online."""
    return f"wandb sync --include-online {shlex.quote(str((workdir or Path('WORKDIR')) / 'wandb'))}"
