# The best recipe that we found for a quarter of Rest15: three T5-base models under MvP, which vote.
# It was chosen on dev with the seeds 5, 10 and 15, by benchmarks/levers.py. Nothing was explored with the seeds below.
name: fewlabels
base:
  dataset: rest15
  fraction: 0.25
  backbone: google-t5/t5-base
  recipe: fast
  method: mvp
  order: dlo
  top_k: 3
  steps: 400
  batch_size: 12
  lr: 5e-4
  ensemble: 3
  attack: none
seeds: [101, 102, 103]
resources: {cpu: 1}
