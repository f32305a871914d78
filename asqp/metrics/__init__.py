"""Exact-match scores."""
