# Do order augmentation and Bi-SADA add up? Neither paper tried the two together.
# As written it needs GPUs and DEEPSEEK_API_KEY. It shares rewrites and runs with robustness.yaml in one work directory.
name: combined
base:
  teacher: api:deepseek-flash
  attack: api:deepseek-flash
  top_k: 3
  epochs: 5
axes:
  backbone: [google-t5/t5-base, Qwen/Qwen2.5-7B-Instruct]
  dataset: [rest15, rest16]
  order: [at-ot-ac-sp, dlo, ilo]
  augment: [none, bisada]
overrides:
  - {when: {backbone: google-t5/t5-base}, set: {epochs: 20, beams: 5}}  # as Hu et al. trained it
seeds: [5, 10, 15]
baseline: {order: at-ot-ac-sp, augment: none}

profiles:
  cpu:
    base:
      backbone: google-t5/t5-small
      dataset: sample
      teacher: bundled
      attack: bundled
      fraction: 0.15
      recipe: fast
      top_k: 2
      epochs: 3
      batch_size: 2
      lr: 1e-3
      dropout: 0
      eval_limit: 50
    overrides:
      - {when: {top_k: 2}, set: {batch_size: 4}}  # two sentences per update in every cell
    seeds: [5]
