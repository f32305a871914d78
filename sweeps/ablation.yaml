# Table 5 of the Bi-SADA paper, hardening alone against normalising alone, and the threshold tau, which it fixes at 15.
# As written it needs GPUs and DEEPSEEK_API_KEY. It shares rewrites and runs with robustness.yaml in one work directory.
name: ablation
base:
  backbone: Qwen/Qwen2.5-7B-Instruct
  teacher: api:deepseek-flash
  attack: api:deepseek-flash
  epochs: 5
axes:
  dataset: [rest15, rest16, acos-laptop, acos-rest]
  augment: [none, hard, normal, bisada]
  tau: [10, 15, 20]
exclude: [{augment: hard, tau: [10, 20]}]
seeds: [5, 10, 15]
baseline: {augment: none}

profiles:
  cpu:
    base:
      backbone: google-t5/t5-small
      dataset: sample
      teacher: bundled
      attack: bundled
      fraction: 0.2
      recipe: fast
      epochs: 3
      batch_size: 4
      lr: 1e-3
      dropout: 0
      eval_limit: 50
    axes:
      augment: [none, hard, normal, bisada]
      tau: [10, 15]  # the bundled rewrites harden no longer sentence
    seeds: [5]
