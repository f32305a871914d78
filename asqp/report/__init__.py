"""Tables, statistics, figures and a page, built from W&B logs and nothing else."""
