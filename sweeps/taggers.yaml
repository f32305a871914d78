# Do Extract-Classify and HGCN reach their published figures? BERT-base on all of Rest15, with the published settings.
name: taggers
base: {dataset: rest15, attack: none}
axes:
  method: [extract-classify, hgcn]
seeds: [5]
prune: {rungs: [0.25, 0.5, 0.75], keep: 1}  # for the dev curve; nothing is pruned
