"""Running tasks, on Ray Tune or in this process. No other package imports Ray."""
