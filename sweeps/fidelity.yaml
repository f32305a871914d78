# Does the published setting give the published figure? Paraphrase on the first 25% of Rest15 has 36.60.
name: fidelity
base:
  dataset: rest15
  fraction: 0.25
  subset: first
  backbone: google-t5/t5-base
  order: paraphrase
  recipe: paper
  epochs: 20
  batch_size: 16
  lr: 3e-4
  attack: none
seeds: [5]
checkpoint_minutes: 5
