# Li et al. (2023): the 60 plain MFCC statistics, a kernel shared by all values, the softmax straight after
# the attention, and five random folds. The paper leaves the depth, width and optimizer open.
model:
  name: restcn_fda
  residual: true
  attention: fda
  embedding: false
  hidden: []
  noise: 0
  channels: 16
  blocks: 3
  block_dropout: 0.1
features:
  mfcc_stats:
    n_mfcc: 12
    compress: false
data:
  raw_audio: true
  split: random
  folds: 5
train:
  label_smoothing: 0
