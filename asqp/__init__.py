"""Sweeps for aspect sentiment quad prediction."""

__version__ = "0.2.0"
