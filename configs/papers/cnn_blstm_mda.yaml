# Chen, Yu and Jia: Hamming frames of 256 samples, 32 mixed heads, batch 64, rate 0.001, ten random folds.
# For IEMOCAP add --split session. The paper leaves the bands, hop and epochs open.
model:
  name: cnn_blstm_mda
  attention: mixed
  heads: 32
  units: 128
  dense: 1024
  dropout: 0.5
  batch_norm: false
  skip: false
features:
  mel: {n_mels: 40, n_fft: 256, frame: 256, hop: 128, window: hamming, preemphasis: 0.97, htk: false}
data:
  raw_audio: true
  split: random
  folds: 10
  augment: []
train: {epochs: 100, batch_size: 64, lr: 0.001, weight_decay: 0, label_smoothing: 0, cosine: false}
