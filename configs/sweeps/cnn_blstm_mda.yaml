# Run it with `emotion sweep`, or put your data after --data and run `wandb sweep`.
program: emotion
command: ["${env}", "${interpreter}", -m, "${program}", fit, --model, cnn_blstm_mda, data.inner_folds=5, --data, emodb, "${args}"]
method: bayes
run_cap: 40
metric: {name: validation/ua, goal: maximize}
parameters:
  train.lr: {distribution: log_uniform_values, min: 0.0005, max: 0.005}
  model.attention: {values: [none, single, multi, mixed]}
  model.heads: {values: [4, 8, 16, 32]}
  model.dropout: {min: 0.2, max: 0.6}
