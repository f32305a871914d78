"""A sweep's best model as a folder that needs no work directory."""
