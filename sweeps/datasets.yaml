# Do both small backbones learn on the other three benchmarks, from about 150 sentences of each?
name: datasets
base:
  recipe: fast
  epochs: 4
  batch_size: 4
  lr: 1e-3
  dropout: 0
  attack: none
  eval_limit: 150
axes:
  dataset: [rest16, acos-laptop, acos-rest]
  backbone: [google-t5/t5-small, google/flan-t5-small]
overrides:
  - {when: {dataset: rest16}, set: {fraction: 0.12}}
  - {when: {dataset: acos-laptop}, set: {fraction: 0.05}}
  - {when: {dataset: acos-rest}, set: {fraction: 0.1}}
seeds: [5]
