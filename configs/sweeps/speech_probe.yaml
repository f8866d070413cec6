# Put your data after --data, then: wandb sweep configs/sweeps/speech_probe.yaml
program: emotion
command: ["${env}", "${interpreter}", -m, "${program}", fit, --model, speech_probe, --data, emodb, "${args}"]
method: bayes
run_cap: 40
metric: {name: validation/ua, goal: maximize}
parameters:
  model.encoders: {values: [[openai/whisper-base], [openai/whisper-small], [openai/whisper-small, facebook/wav2vec2-base-960h]]}
  model.focus: {min: 0.0, max: 2.0}
  model.penalty: {values: [null, 0.3, 3.0]}
