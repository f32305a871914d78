"""Where each module and name of release 0.4.0 is."""
