# The main tables of both papers: Table 2 of Hu et al. and Table 3 of the Bi-SADA paper, with every system that can be run.
# `asqp report --table published` sets our figures beside theirs. Each method has its published settings as defaults.
# As written it needs GPUs, DEEPSEEK_API_KEY and access to the gated Llama and Mistral. `--profile base` needs GPUs alone.
name: systems
base: {attack: none}
axes:
  dataset: [rest15, rest16]
  order: [gas, paraphrase, dlo, ilo]
include:
  - &taggers {dataset: [rest15, rest16], method: [hgcn, taso, extract-classify], hgcn.head: [linear, tfm], taso.head: [linear, crf]}
  - &viewers {dataset: &all [rest15, rest16, acos-laptop, acos-rest], method: [mvp, dot]}
  - &simrp {dataset: [rest15, rest16], method: simrp}
  - &uaul {dataset: *all, loss: uaul, lr: 3e-4}
  - dataset: *all
    backbone: [Qwen/Qwen2.5-7B-Instruct, meta-llama/Llama-3.1-8B-Instruct, mistralai/Mistral-7B-Instruct-v0.3]
    augment: [none, bisada]
    teacher: api:deepseek-flash
    epochs: 5  # the paper gives no number
overrides:
  - {when: {order: [gas, paraphrase]}, set: {lr: 3e-4}}
  - {when: {method: generate, order: [dlo, ilo]}, set: {beams: 5}}
  - {when: {dataset: rest16}, set: {uaul.margin: -0.3}}
  - {when: {dataset: acos-laptop}, set: {uaul.margin: -0.1}}
seeds: [5, 10, 15]
baseline: {order: paraphrase}

profiles:
  base:
    include: [*taggers, *viewers, *simrp, *uaul]
  cpu:
    base:
      dataset: sample
      fraction: 0.2
      backbone: google-t5/t5-small
      recipe: fast
      top_k: 2
      epochs: 5
      batch_size: 4
      lr: 1e-3
      dropout: 0
      eval_limit: 40
      simrp.embedder: sentence-transformers/all-MiniLM-L6-v2
    axes: {order: [gas, paraphrase, dlo, ilo]}
    include:
      - {method: [mvp, dot, simrp]}
      - {loss: uaul}
      - method: [hgcn, taso, extract-classify]
        hgcn.head: [linear, tfm]
        taso.head: [linear, crf]
        backbone: sentence-transformers/all-MiniLM-L6-v2
        lr: 3e-4
        hgcn.tagger_lr: 3e-4
        hgcn.tagger_batch_size: 4
        extract-classify.classifier_lr: 3e-4
        extract-classify.classifier_batch_size: 4
    overrides:
      - {when: {method: [hgcn, extract-classify]}, set: {epochs: 20}}
      - {when: {method: taso}, set: {batch_size: 24}}
    seeds: [5]
