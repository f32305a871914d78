# Do both small backbones learn on the other three benchmarks? About a quarter of an hour on two cores.
name: datasets
base:
  order: dlo
  top_k: 1
  fraction: 0.1
  recipe: fast
  epochs: 4
  batch_size: 4
  lr: 1e-3
  dropout: 0
  attack: none
  eval_limit: 200
axes:
  dataset: [rest16, acos-laptop, acos-rest]
  backbone: [google-t5/t5-small, google/flan-t5-small]
seeds: [5]
