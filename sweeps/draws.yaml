# The cell `base` of benchmarks/levers.py with the real test set, for benchmarks/draws.py. It costs a quarter of frugal.yaml's.
name: draws
base:
  dataset: rest15
  fraction: 0.25
  backbone: google-t5/t5-small
  recipe: fast
  order: dlo
  top_k: 3
  steps: 400
  batch_size: 12
  lr: 1e-3
  votes: true
  attack: none
seeds: [5, 10, 15]
resources: {cpu: 1}
