"""Features: utterance in, tensor out, with nothing learned from the corpus."""
