# The article's network and steps: 40 fixed mel filters, one crop of 40 frames a step, no batch norm, 200 epochs.
# Its prose describes learned filters instead: add model.filters=learned. It leaves the optimizer open.
model:
  name: fbank_cnn
  filters: mel
  crops: 1
  batch_norm: false
  dropout: 0
features:
  mel: {n_mels: 40, n_fft: 512, frame: 400, hop: 160, window: hamming, preemphasis: 0}
data:
  raw_audio: true
  split: random
  augment: []
train: {epochs: 200, batch_size: 32, lr: 0.001, weight_decay: 0, label_smoothing: 0, cosine: false}
