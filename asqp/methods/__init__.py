"""The built-in methods. Importing one of these modules registers its class, and does not import torch."""

from asqp.methods import dot, extract_classify, generate, hgcn, mvp, predictions, prompt, simrp, taso

__all__ = ["dot", "extract_classify", "generate", "hgcn", "mvp", "predictions", "prompt", "simrp", "taso"]
