"""Which task is next: pruning, search, placement and retries. Nothing here imports Ray or torch."""
