# The settings behind each row of figures.csv. Those not named are at their defaults, and those under `open` are not
# stated by the paper or cannot change its figures.
papers:
  hu:
    short: Hu et al. 2022
    citation: >-
      Mengting Hu, Yike Wu, Hang Gao, Yinhao Bai and Shiwan Zhao. 2022. Improving Aspect Sentiment Quad Prediction via
      Template-Order Data Augmentation.
  bisada:
    short: the Bi-SADA paper
    citation: >-
      Adaptive Bi-SADA: Bidirectional Structure-Aware Data Augmentation for Robust Aspect Sentiment Quadruplet
      Prediction. Anonymous ACL submission.
setups:
  one-order:  # the pilot, and the baselines as Zhang et al. trained them
    settings: {backbone: google-t5/t5-base, epochs: 20, batch_size: 16, lr: 0.0003, beams: 1}
    open: [subset, max_tokens]
  many-orders:
    settings: {backbone: google-t5/t5-base, epochs: 20, batch_size: 16, lr: 0.0001, beams: 5}
    open: [subset, max_tokens, entropy]
  lora:
    settings:
      lora: 64
      lora_dropout: 0.05
      lr: 0.0002
      schedule: cosine
      warmup: 0.03
      batch_size: 32
      max_tokens: 1024
      teacher: api:deepseek-chat
    attack: api:deepseek-chat
    open: [epochs, beams, weight_decay, clip]
