name: paper
base: {backbone: google-t5/t5-small, recipe: fast, steps: 50, lr: 1e-3, batch_size: 6, constrained: true, attack: none}
axes:
  dataset: [sample, reviews.csv]
  order: [paraphrase, at-ot-ac-sp]
include:
  - {dataset: sample, method: predictions, predictions.path: lexicon-sample.csv}
  - {dataset: reviews.csv, method: predictions, predictions.path: lexicon-reviews.csv}
split: {shares: [0.7, 0.1, 0.2]}
seeds: [5, 10, 15]
baseline: {method: predictions}
labels:
  - {when: {order: paraphrase}, name: Paraphrase}
  - {when: {order: at-ot-ac-sp}, name: Markers (ours)}
  - {when: {method: predictions}, name: Lexicon}
