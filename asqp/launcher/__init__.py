"""Running a sweep from start to end, and telling the user and W&B how it goes."""
