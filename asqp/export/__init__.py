"""A sweep's best model as a folder that stands alone."""
