# The most F1 from T5-small and a quarter of Rest15, in at most 20 minutes a run on two cores.
name: frugal
base:
  dataset: rest15
  fraction: 0.25
  backbone: google-t5/t5-small
  recipe: fast
  order: dlo
  top_k: 6
  epochs: 16
  batch_size: 24
  lr: 1e-3
  votes: true
  vote_share: 0.7
  attack: none
seeds: [5, 10, 15]
resources: {cpu: 2}
checkpoint_minutes: 2
