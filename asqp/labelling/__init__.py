"""Labels that a model writes: for self-training, `asqp label` and the method `prompt`."""
