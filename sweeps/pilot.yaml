# Does the order of a quad's elements matter? Tables 1 and 7 to 10 of Hu et al., and Figures 2, 4 and 7.
# As written: 520 runs of T5-base, for GPUs. It shares runs with orders.yaml and templates.yaml in one work directory.
name: pilot
base: {lr: 3e-4, beams: 1, attack: none}
axes:
  dataset: [rest15, rest16]
  template: [commas, markers]
  order: [ac-at-ot-sp, ac-at-sp-ot, ac-ot-at-sp, ac-ot-sp-at, ac-sp-at-ot, ac-sp-ot-at,
          at-ac-ot-sp, at-ac-sp-ot, at-ot-ac-sp, at-ot-sp-ac, at-sp-ac-ot, at-sp-ot-ac,
          ot-ac-at-sp, ot-ac-sp-at, ot-at-ac-sp, ot-at-sp-ac, ot-sp-ac-at, ot-sp-at-ac,
          sp-ac-at-ot, sp-ac-ot-at, sp-at-ac-ot, sp-at-ot-ac, sp-ot-ac-at, sp-ot-at-ac]
include:  # for the figures that set what entropy chooses against the ranking
  - {dataset: [rest15, rest16], order: [dlo, dlo-max, ilo, ilo-max], lr: 1e-4, beams: 5}
seeds: [5, 10, 15, 20, 25]
baseline: {order: at-ot-ac-sp}

profiles:
  cpu:
    base:
      backbone: google-t5/t5-small
      dataset: sample
      fraction: 0.15
      recipe: fast
      epochs: 3
      batch_size: 2
      lr: 1e-3
      dropout: 0
      beams: 1
      eval_limit: 40
      template: markers
    include: [{order: [dlo, ilo], top_k: 2, batch_size: 4}]
    seeds: [5]
