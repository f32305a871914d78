"""Naming the line of a plugin at which something went wrong."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from asqp.errors import InputError

#: The paths of all plugins' sources that this process has run.
PLUGIN_FILES: set[str] = set()


def place_in_plugin(error: BaseException) -> str | None:
    """The last line of a plugin that an error has passed, such as `/work/lexicon.py:12`."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in PLUGIN_FILES]
    return f"{frames[-1].filename}:{frames[-1].lineno}" if frames else None


@contextmanager
def blamed(name: str, is_loading: bool = False) -> Iterator[None]:
    """Turns what a plugin raises into bad input, with its file and line. `name` stands for those if there are none.

    An `InputError` has its own place, unless it is one that `register` raised while the plugin `is_loading`.
    """
    try:
        yield
    except (Exception, SystemExit) as error:
        place = place_in_plugin(error)
        if isinstance(error, SyntaxError) and is_loading:
            raise InputError(f"{error.filename}:{error.lineno}: this is not valid Python ({error.msg}).") from error
        if isinstance(error, InputError) and is_loading and place:
            raise InputError(f"{place}: {error}") from error
        if isinstance(error, InputError) or (isinstance(error, OSError) and not place):  # such as a full disk
            raise
        remedy = "Install what it imports." if isinstance(error, ImportError) else "Mend the plugin."
        cause = " ".join(str(error).split())[:500].rstrip(".")
        raise InputError(f"{place or name}: {type(error).__name__}: {cause}. {remedy}") from error
