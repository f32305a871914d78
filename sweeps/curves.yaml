# Dev curves of cells that all finish, for benchmarks/pruning.py to replay the pruner over.
name: curves
base:
  dataset: rest15
  fraction: 0.1
  backbone: google-t5/t5-small
  recipe: fast
  epochs: 8
  batch_size: 6
  attack: none
  eval_limit: 209  # all of dev
axes:
  order: [paraphrase, dlo, ilo]
  top_k: [1, 3, 6]
  lr: [3e-4, 1e-3]
seeds: [5, 10]
prune: {rungs: [0.125, 0.25, 0.5, 0.75], keep: 1}
keep_weights: none
checkpoint_minutes: 5
