"""Watching a sweep from another process: `asqp status` and `asqp dashboard`. Nothing here writes a file."""
