# Run it with `emotion sweep`, or put your data after --data and run `wandb sweep`.
program: emotion
command: ["${env}", "${interpreter}", -m, "${program}", fit, --model, speech_probe, data.inner_folds=5, --data, emodb, "${args}"]
method: bayes
run_cap: 40
metric: {name: validation/ua, goal: maximize}
parameters:
  model.encoders: {values: [[openai/whisper-base], [openai/whisper-small], [openai/whisper-small, facebook/wav2vec2-base-960h]]}
  data.margin: {values: [0.0, 0.1, 0.2]}
  model.penalty: {values: [null, 0.3, 3.0]}
