"""Hyperparameter search: studies of trials that are scored on dev, and the plan that their winners give."""
