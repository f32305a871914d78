# A first sweep: a few minutes on two cores, on the bundled sample data.
name: quickstart
base:
  dataset: sample
  fraction: 0.3
  backbone: google-t5/t5-small
  recipe: fast
  epochs: 4
  batch_size: 4
  lr: 1e-3
  dropout: 0
  top_k: 1
  eval_limit: 50
axes:
  order: [paraphrase, dlo]
  augment: [none, hard]
seeds: [5]
baseline: {order: paraphrase, augment: none}
