# Tables 3 and 4 of the Bi-SADA paper: three chat models on four datasets, with and without Bi-SADA.
# As written it needs GPUs, DEEPSEEK_API_KEY and access to the gated Llama and Mistral. --dry-run gives the requests.
# Decoder-only backbones train with the paper's LoRA and optimiser values by default.
name: robustness
base:
  teacher: api:deepseek-flash
  attack: api:deepseek-flash
  epochs: 5  # the paper gives no number
axes:
  backbone: [Qwen/Qwen2.5-7B-Instruct, meta-llama/Llama-3.1-8B-Instruct, mistralai/Mistral-7B-Instruct-v0.3]
  dataset: [rest15, rest16, acos-laptop, acos-rest]
  augment: [none, bisada]
seeds: [5, 10, 15]
baseline: {augment: none}

profiles:
  cpu:
    base:
      backbone: distilbert/distilgpt2
      dataset: sample
      teacher: bundled
      attack: bundled
      fraction: 0.25
      recipe: fast
      epochs: 4
      batch_size: 4
      lr: 2e-3
      lora: 16
      dropout: 0
      gradient_checkpointing: false
      eval_limit: 50
    seeds: [5]
