name: kept
base: {dataset: ./data, backbone: ./backbone, order: paraphrase, recipe: fast, freeze_embeddings: false, lr: 2e-2, dropout: 0, attack: none}
axes: {epochs: [1, 150]}
seeds: [1]
