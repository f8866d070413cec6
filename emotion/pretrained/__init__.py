"""Pretrained networks from Hugging Face or a folder. No code of theirs is ever run."""
