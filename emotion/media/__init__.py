"""Decoding audio, video and articulography, finding speech, and changing waveforms. Nothing here imports torch."""
