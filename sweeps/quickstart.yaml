# A first sweep: a few minutes on two cores, on the bundled sample data.
name: quickstart
base:
  dataset: sample
  fraction: 0.125
  backbone: google-t5/t5-small
  recipe: fast
  epochs: 3
  batch_size: 2
  lr: 1e-3
  dropout: 0
  top_k: 1
  eval_limit: 40
axes:
  order: [paraphrase, dlo]
  augment: [none, hard]
seeds: [5]
baseline: {order: paraphrase, augment: none}
