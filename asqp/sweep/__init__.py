"""From a sweep file to finished runs: plan, store, pruning and scheduling."""
