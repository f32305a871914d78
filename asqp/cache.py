"""The user's cache, for what any work directory may need again."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("ASQP_CACHE") or user_cache_path("asqp")).expanduser()
