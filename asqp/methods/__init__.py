"""The built-in methods. Importing one of these modules registers its class, and does not import torch."""

from asqp.methods import generate

__all__ = ["generate"]
