"""Quads for new text, from an exported model. This imports neither Ray nor W&B."""
