# Dev curves with other data, seeds and axes than those of curves.yaml. benchmarks/pruning.py checks its choice on these.
name: curves-rest16
base:
  dataset: rest16
  fraction: 0.07
  backbone: google-t5/t5-small
  recipe: fast
  order: dlo
  epochs: 8
  batch_size: 6
  attack: none
  eval_limit: 200
axes:
  top_k: [1, 3]
  lr: [1e-4, 5e-4, 2e-3]
  dropout: [0.1, 0.3]
include: [{order: [paraphrase, gas], lr: 5e-4}]
seeds: [20, 25]
prune: {rungs: [0.125, 0.25, 0.5, 0.75], keep: 1}
keep_weights: none
checkpoint_minutes: 5
