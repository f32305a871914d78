"""T5 with static shapes, for GPUs, where a step's time is the launching of its operators.

The host turns a batch into index tensors of one of a few sizes. From there on no operator depends on a value, and
nothing is read back, so a step can be captured as a CUDA graph. docs/engines.md has the overview.
"""
