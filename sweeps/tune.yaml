# Do DLO and Bi-SADA still help once the baseline is tuned as well as they are?
# Each cell gets the same search on dev. Its winner then runs with all seeds.
name: tune
base: {dataset: rest15, fraction: 0.25, epochs: 20, batch_size: 16, lr: 1e-4, beams: 5}
axes:
  order: [paraphrase, dlo]
  augment: [none, bisada]
seeds: [5, 10, 15, 20, 25]
baseline: {order: paraphrase, augment: none}
search:
  trials: 24
  ranges:
    lr: {low: 3e-5, high: 1e-3, log: true}
    batch_size: [8, 16, 32]
    epochs: {low: 10, high: 40}
    tau: {low: 10, high: 25}

profiles:
  cpu:
    base:
      backbone: google-t5/t5-small
      recipe: fast
      fraction: 0.08
      top_k: 1
      epochs: 3
      batch_size: 3
      lr: 3e-4
      dropout: 0
      beams: 1
      attack: none
      eval_limit: 80
    axes: {order: [paraphrase, dlo]}
    seeds: [5, 10]
    search:
      trials: 6
      parallel: 2
      ranges:
        lr: {low: 2e-4, high: 3e-3, log: true}
        batch_size: [2, 3, 4]
    fallback_dataset: sample
