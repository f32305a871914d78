"""BERT-like encoders with the heads of the tagging methods, and their training."""
