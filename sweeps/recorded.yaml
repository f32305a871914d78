# Does Bi-SADA make T5-small more robust, and is that more than the effect of training longer?
# It needs a language model's rewrites of Rest15 in rewrites/. docs/results.md says how to make them.
name: recorded
base:
  dataset: rest15
  fraction: 0.25
  backbone: google-t5/t5-small
  recipe: fast
  epochs: 5
  batch_size: 8
  lr: 1e-3
  dropout: 0
  teacher: file:../rewrites/rest15-train-bisada.jsonl
  attack: file:../rewrites/rest15-test-attack.jsonl
axes:
  augment: [none, hard, normal, bisada]
include:
  - {augment: none, steps: 333}  # as many updates as bisada
  - {augment: bisada, teacher: rules}
seeds: [5, 10, 15]
baseline: {augment: none, epochs: 5}
resources: {cpu: 1}
