# The settings behind each row of figures.csv. Those not named are at their method's defaults, and those under `open` are not
# stated by the paper or cannot change its figures. A `quoted` system is listed also where no cell matches it.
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
  extract-classify: {settings: {method: extract-classify}, open: [max_tokens, select], quoted: true}
  taso-linear: {settings: {method: taso}, open: [max_tokens, select], quoted: true}
  taso-crf: {settings: {method: taso, taso.head: crf}, open: [max_tokens, select], quoted: true}
  hgcn-linear: {settings: {method: hgcn}, open: [max_tokens, select], quoted: true}
  hgcn-tfm: {settings: {method: hgcn, hgcn.head: tfm}, open: [max_tokens, select], quoted: true}
  mvp: {settings: {method: mvp}, open: [max_tokens, entropy], quoted: true}
  dot: {settings: {method: dot}, open: [max_tokens, entropy], quoted: true}
  simrp: {settings: {method: simrp}, open: [max_tokens], quoted: true}
  uaul:
    settings: {loss: uaul, lr: 0.0003}
    datasets: {rest16: {uaul.margin: -0.3}, acos-laptop: {uaul.margin: -0.1}}
    open: [max_tokens]
    quoted: true
