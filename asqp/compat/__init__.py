"""Keeps the modules, names and signatures of release 0.4.0 working. No other part of the package uses them.

`table` says where everything is, `finder` and `aliases` act on it, and the other files adapt what has been replaced.
"""

import sys

from asqp.compat.finder import Finder


def install() -> None:
    """Lets Python's import system find the paths of release 0.4.0. Nothing else is imported until one is used."""
    if not any(isinstance(finder, Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, Finder())
