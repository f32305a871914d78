"""The `asqp` command."""
