"""Bi-SADA, the adversarial test set, their teachers and the verification gate."""
