# Zhang et al. (2024). For CH-SIMS with OpenFace's output. On MMSA's pickle, add inputs.audio=given:audio.
model:
  name: lstm_mlp_fusion
  text: lstm
  audio: mean
  face: mean
  hidden: [32, 32]
  last_state: true
  own_heads: false
  drop_modality: 0
  sigmoid: true
inputs:
  audio: [zcr, mfcc]
features:
  text_encoder: {encoder: hfl/chinese-bert-wwm, top_layers: 1}
  text_tokens: {encoder: hfl/chinese-bert-wwm}
  mfcc: {n_mfcc: 10, hop: 512}
data:
  raw_audio: true
train:
  loss: l1
  lr: 0.002
  batch_size: 32
  weight_decay: 0.0001
  cosine: false
  epochs: 300
  patience: 32
  label_smoothing: 0
  repeats: 5
