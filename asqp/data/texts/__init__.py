"""Unlabelled text, for `asqp predict`, `asqp label` and self-training."""
