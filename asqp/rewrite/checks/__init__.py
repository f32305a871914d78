"""The gate's checks of English. Each judges only what a rewrite changed: the source's own faults are not its."""
