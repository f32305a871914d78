# What `fast` costs or gains in F1 against `paper`, with as many updates, under each way of decoding.
name: recipes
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
  constrained: [false, true]
  votes: [false, true]
seeds: [5, 10, 15]
keep_weights: none
checkpoint_minutes: 5
