# Do markers, words or commas tell the elements apart best? Table 6 of Hu et al.
# As written: 40 runs of T5-base, for GPUs.
name: templates
base: {order: at-ot-ac-sp, lr: 3e-4, beams: 1, attack: none}
axes:
  dataset: [rest15, rest16]
  template: [markers, words, capitalised, commas]
seeds: [5, 10, 15, 20, 25]
baseline: {template: commas}

profiles:
  cpu:
    base:
      backbone: google-t5/t5-small
      dataset: sample
      fraction: 0.15
      recipe: fast
      epochs: 3
      batch_size: 2
      lr: 1e-3
      dropout: 0
      beams: 1
      eval_limit: 40
    seeds: [5]
