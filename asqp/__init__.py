"""Sweeps for aspect sentiment quad prediction."""

__version__ = "0.3.0"
