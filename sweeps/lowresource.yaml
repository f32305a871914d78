# Do more template orders and Bi-SADA help when there is little training data?
# As written: 720 runs of T5-base size, for GPUs. Without a GPU the cpu profile runs instead.
name: lowresource
base: {dataset: rest15, epochs: 20, batch_size: 16, lr: 1e-4, beams: 5}
axes:
  order: [paraphrase, dlo, ilo]
  top_k: [1, 3, 5, 10]
  fraction: [0.1, 0.25]
  augment: [none, hard, normal, bisada]
  backbone: [google-t5/t5-base, google/flan-t5-base]
overrides:
  - {when: {order: paraphrase}, set: {lr: 3e-4, beams: 1}}  # as Zhang et al. trained it
seeds: [5, 10, 15, 20, 25]
baseline: {order: paraphrase, augment: none}
prune: {rule: halving, rungs: [0.5]}

profiles:
  cpu:
    base:
      backbone: google-t5/t5-small
      recipe: fast
      epochs: 3
      batch_size: 3
      lr: 1e-3
      dropout: 0
      beams: 1
      eval_limit: 80
    axes:
      order: [paraphrase, dlo]
      top_k: [1, 2]
      fraction: [0.04, 0.08]
      augment: [none, bisada]
    overrides:
      - {when: {top_k: 2}, set: {batch_size: 6}}  # three sentences per update in every cell
    seeds: [5, 10]
    prune:
      rungs: [0.5]
      keep: 0.3
      never: [{top_k: 2, fraction: 0.08, augment: none}]  # markers are slow starters, and the table should show DLO
    fallback_dataset: sample
