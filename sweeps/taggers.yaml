# Do Extract-Classify and HGCN reach their published figures? BERT-base on all of Rest15, with the published settings
# but for the 30 epochs, so that it takes about two hours on two cores.
name: taggers
base: {dataset: rest15, attack: none}
axes:
  method: [extract-classify, hgcn]
overrides:
  - {when: {method: extract-classify}, set: {epochs: 15}}
  - {when: {method: hgcn}, set: {epochs: 10}}
seeds: [5]
prune: {rungs: [0.2, 0.4, 0.6, 0.8], keep: 1}  # for the dev curve; nothing is pruned
resources: {cpu: 1}
