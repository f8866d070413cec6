# Run it with `emotion sweep`, or put your data after --data and run `wandb sweep`.
program: emotion
command: ["${env}", "${interpreter}", -m, "${program}", fit, --model, restcn_fda, data.inner_folds=5, --data, emodb, "${args}"]
method: bayes
run_cap: 40
metric: {name: validation/ua, goal: maximize}
parameters:
  train.lr: {distribution: log_uniform_values, min: 0.001, max: 0.02}
  train.weight_decay: {values: [0.03, 0.1, 0.3, 1.0]}
  model.noise: {min: 0.0, max: 0.6}
  model.residual: {values: [true, false]}
  model.attention: {values: [none, fa, da, fda]}
  model.channels: {values: [null, 8, 16]}
  model.hidden: {values: [[256], [512, 256]]}
