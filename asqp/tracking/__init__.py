"""Writing and reading Weights & Biases runs. No other package imports wandb."""
