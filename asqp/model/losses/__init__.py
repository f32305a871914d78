"""The built-in losses. Importing one of these modules registers its class, and does not import torch."""

from asqp.model.losses import cross_entropy, uaul

__all__ = ["cross_entropy", "uaul"]
