name: stored
base:
  dataset: sample
  fraction: 0.1
  backbone: google-t5/t5-small
  order: paraphrase
  recipe: fast
  steps: 24
  batch_size: 2
  lr: 1e-3
  dropout: 0
  eval_limit: 8
axes: {augment: [none, bisada]}
seeds: [5]
baseline: {augment: none}
prune: {rungs: [0.5]}
keep_weights: none
