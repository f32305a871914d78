"""The built-in order strategies. Importing one of these modules registers its classes."""

from asqp.targets.strategies import dlo, ilo

__all__ = ["dlo", "ilo"]
