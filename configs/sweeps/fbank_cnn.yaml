# Run it with `emotion sweep`, or put your data after --data and run `wandb sweep`.
program: emotion
command: ["${env}", "${interpreter}", -m, "${program}", fit, --model, fbank_cnn, data.inner_folds=5, --data, emodb, "${args}"]
method: bayes
run_cap: 40
metric: {name: validation/ua, goal: maximize}
parameters:
  train.lr: {distribution: log_uniform_values, min: 0.001, max: 0.01}
  model.filters: {values: [mel, learned]}
  model.crops: {values: [1, 3, 6]}
  model.dropout: {min: 0.0, max: 0.5}
