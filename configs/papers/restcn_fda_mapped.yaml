# Li et al. (2023), recognition from real and mapped features. Add --data, and --converter with a bi_mgan run,
# whose folds it inherits. docs/articulation.md lists the other six feature sets.
model:
  name: restcn_fda
  embedding: false
  hidden: []
  noise: 0
  channels: 16
  block_dropout: 0.1
inputs:
  x: [mfcc_stats, mapped_articulatory]
features:
  mfcc_stats:
    n_mfcc: 12
    compress: false
train:
  label_smoothing: 0
