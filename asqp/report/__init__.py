"""Tables, built from W&B logs and nothing else."""
