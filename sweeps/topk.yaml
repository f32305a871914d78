# How many orders pay, with all of the data and with a quarter? Table 5 and Figure 5 of Hu et al.
# As written: 140 runs of T5-base, for GPUs. A run's time grows with top_k.
name: topk
base: {lr: 1e-4, beams: 5, subset: first, attack: none}
axes:
  dataset: [rest15, rest16]
  fraction: [0.25, 1]
  order: [paraphrase, ilo]
  top_k: [1, 3, 5, 10, 15, 20]
overrides:
  - {when: {order: paraphrase}, set: {lr: 3e-4, beams: 1}}  # as Zhang et al. trained it
seeds: [5, 10, 15, 20, 25]
baseline: {order: paraphrase}

profiles:
  cpu:
    base:
      backbone: google-t5/t5-small
      dataset: sample
      recipe: fast
      epochs: 3
      batch_size: 2
      lr: 1e-3
      dropout: 0
      beams: 1
      eval_limit: 40
      subset: random
    axes:
      fraction: [0.1, 0.15]
      order: [paraphrase, ilo]
      top_k: [1, 2]
    overrides:
      - {when: {top_k: 2}, set: {batch_size: 4}}  # two sentences per update in every cell
    seeds: [5]
