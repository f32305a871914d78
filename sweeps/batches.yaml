# What batches of like length cost in F1 against random ones, with the settings of recipes.yaml.
name: batches
base:
  dataset: rest15
  fraction: 0.25
  backbone: google-t5/t5-small
  order: dlo
  top_k: 3
  epochs: 5
  batch_size: 12
  lr: 1e-3
  attack: none
axes:
  recipe: [paper, fast]
  random_batches: [false, true]
seeds: [5, 10, 15]
keep_weights: none
checkpoint_minutes: 5
