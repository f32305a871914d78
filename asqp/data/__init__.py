"""Quads, the files that hold them, built-in datasets and subsets."""
