"""The kinds of work that an executor runs, one in each file."""
