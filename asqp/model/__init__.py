"""Backbones, batching, training, decoding and order scoring."""
