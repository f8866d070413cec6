# Run it with `emotion sweep`, or put your data after --data and run `wandb sweep`.
program: emotion
command: ["${env}", "${interpreter}", -m, "${program}", fit, --model, fcn_lstm, data.inner_folds=5, --data, emodb, "${args}"]
method: bayes
run_cap: 40
metric: {name: validation/ua, goal: maximize}
parameters:
  train.lr: {distribution: log_uniform_values, min: 0.0003, max: 0.005}
  model.fusion: {values: [plain, weighted]}
  model.bands: {values: [1, 4, 8]}
  model.dropout: {min: 0.3, max: 0.7}
