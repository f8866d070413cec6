# Run it with `emotion sweep`, or put your data after --data and run `wandb sweep`.
program: emotion
command: ["${env}", "${interpreter}", -m, "${program}", fit, --model, bi_mgan, data.inner_folds=5, --data, PATH/TO/STEM-E2VA, "${args}"]
method: bayes
run_cap: 40
metric: {name: validation/forward_mae, goal: minimize}
parameters:
  train.lr: {distribution: log_uniform_values, min: 0.0005, max: 0.01}
  model.variant: {values: [m, gm]}
  model.mapping_weight: {values: [10, 30, 100]}
  model.noise: {min: 0.0, max: 0.5}
  model.clip: {values: [null, 1.0]}
