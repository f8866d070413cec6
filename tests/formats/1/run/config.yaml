model:
  name: restcn_fda
  channels: null
  blocks: 3
  residual: true
  attention: fda
  embedding: true
  hidden:
  - 8
  dropout: 0.1
  block_dropout: 0.0
  noise: 0.3
inputs:
  x:
  - mfcc_stats
features:
  mfcc_stats:
    n_mfcc: 12
    compress: true
    n_fft: 512
    frame: 512
    hop: 160
    window: hann
    preemphasis: 0.0
    trim: false
    n_mels: 64
    htk: true
data:
  source: demo
  also: []
  corpus: null
  root: null
  encoding: utf-8-sig
  columns: {}
  speaker_pattern: null
  merge: {}
  labels: []
  target: []
  given: {}
  excited: merge
  improvised: false
  skip_unusable: false
  pair_tolerance: 0.25
  converter: null
  split: speaker
  folds: 2
  split_seed: 0
  validation: 0.1
  holdout: 0.2
  augment: []
  copies: 1
  noise: null
  snr: 0.0
  noise_side: test
  pca: null
  enroll: false
train:
  epochs: 15
  batch_size: 64
  lr: 0.005
  weight_decay: 0.3
  bucket: 8
  cosine: true
  choose_after: 0.8
  patience: null
  balance: true
  label_smoothing: 0.3
  loss: l1
  max_frames: 3000
  tensorboard: false
  seed: 0
  repeats: 1
trainer: {}
