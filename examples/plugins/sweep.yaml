# asqp sweep examples/plugins/sweep.yaml
name: plugins
plugins: [lexicon.py, smoothing.py, as_written.py, keyed.py, aside.py, pipes.py]
base: {dataset: sample, backbone: google-t5/t5-small, recipe: fast, epochs: 3, lr: 1e-3, batch_size: 6, eval_limit: 40}
axes:
  method: [generate, lexicon]
  lexicon.min_count: [1, 2]
include:
  - {loss: smoothing, smoothing.epsilon: 0.05}
  - {order: as-written, top_k: 2}
  - {template: keyed}
  - {method: lexicon, augment: hard, teacher: aside}
baseline: {method: generate, order: at-ot-ac-sp, template: markers, loss: cross-entropy}
seeds: [1]
