name: stored
base:
  dataset: sample
  fraction: 0.1
  backbone: google-t5/t5-small
  order: paraphrase
  recipe: fast
  steps: 64
  batch_size: 2
  dropout: 0
  eval_limit: 8
axes: {lr: [1e-3, 1e-6], augment: [none, bisada]}
exclude: [{lr: 1e-6, augment: bisada}]
seeds: [5]
baseline: {lr: 1e-3, augment: none}
prune: {rungs: [0.75]}
keep_weights: none
