# Zhu, Jiang and Zhao (2021): ImageNet's AlexNet on 3 x 227 x 227, an LSTM of 1,024 units on 80 values a frame,
# weighted fusion. The weights come from download.pytorch.org, or from model.weights=FILE.
# Ten folds stand for the paper's ten random 90/10 splits.
model:
  name: fcn_lstm
  trunk: alexnet
  weights: pretrained
  size: [227, 227]
  width: 1024
  bands: 1
  units: 1024
  fusion: weighted
  dropout: 0.7
features:
  mel_deltas: {n_mels: 64, frame: 400, hop: 160, window: hamming, preemphasis: 0.97}
  mel_mfcc: {n_mels: 64, frame: 400, hop: 160, window: hamming, preemphasis: 0.97}
data:
  raw_audio: true
  split: random
  folds: 10
  augment: []
train: {epochs: 200, batch_size: 32, lr: 0.0001, weight_decay: 0, label_smoothing: 0, cosine: false}
