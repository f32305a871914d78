"""Keeps the modules, names and signatures of release 0.4.0 working. No other part of the package uses them."""


def install() -> None:
    """Let Python's import system find the paths of release 0.4.0."""
