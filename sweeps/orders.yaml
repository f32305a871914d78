# Do DLO and ILO beat the baselines, and is low entropy the reason? Tables 2 to 4 of Hu et al.
# As written: 80 runs of T5-base, for GPUs.
name: orders
base: {top_k: 3, lr: 1e-4, beams: 5, attack: none}
axes:
  dataset: [rest15, rest16]
  order: [gas, paraphrase, dlo, dlo-max, dlo-random, ilo, ilo-max, ilo-random]
overrides:
  - {when: {order: [gas, paraphrase]}, set: {lr: 3e-4, beams: 1}}  # as Zhang et al. trained them
seeds: [5, 10, 15, 20, 25]
baseline: {order: paraphrase}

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
      top_k: 2
    overrides:
      - {when: {top_k: 2}, set: {batch_size: 4}}  # two sentences per update in every cell
    seeds: [5]
