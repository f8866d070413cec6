# Li et al. (2023): dense generators 28 -> 512 -> 60 and 60 -> 512 -> 28, all four losses, five random folds.
# The paper leaves the discriminators, loss weights and optimizer open.
model:
  name: bi_mgan
  variant: gm
  hidden: [512]
  dropout: 0
  noise: 0
features:
  mfcc_stats:
    compress: false
data:
  raw_audio: true
  split: random
  folds: 5
