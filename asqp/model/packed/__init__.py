"""T5 without padding, for CPUs, where a step's time is its arithmetic. It runs on the modules of transformers."""
