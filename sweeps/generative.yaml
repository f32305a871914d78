# The generative systems on a quarter of Rest15, with and without the attack, at a size for two cores.
# Every system makes 8 passes over its targets, or 4 if it has several for each sentence. Nothing is tuned for one of them.
name: generative
base:
  dataset: rest15
  fraction: 0.25
  backbone: google-t5/t5-small
  recipe: fast
  epochs: 8
  batch_size: 8
  lr: 1e-3
  constrained: true  # MvP and DOT are published with constraints, so all have them
  simrp.embedder: sentence-transformers/all-mpnet-base-v2
axes:
  order: [paraphrase, dlo]
include:
  - {method: [mvp, dot, simrp]}
  - {loss: uaul}
overrides:
  - {when: {order: dlo}, set: {top_k: 3, epochs: 4}}  # DLO and MvP, so that they differ in the prompt and the vote
seeds: [5, 10, 15]
baseline: {order: paraphrase}
keep_weights: none
