# Run it with `emotion sweep`, or put your data after --data and run `wandb sweep`.
# For a corpus with labels, maximize validation/ua instead.
program: emotion
command: ["${env}", "${interpreter}", -m, "${program}", fit, --model, lstm_mlp_fusion, data.inner_folds=5, --data, PATH/TO/CH-SIMS, "${args}"]
method: bayes
run_cap: 40
metric: {name: validation/mae, goal: minimize}
parameters:
  train.lr: {distribution: log_uniform_values, min: 0.0001, max: 0.003}
  model.text: {values: [lstm, gru, mean]}
  model.face: {values: [lstm, gru, mean]}
  model.dropout: {min: 0.1, max: 0.6}
  train.weight_decay: {values: [0.00001, 0.1, 1.0]}
