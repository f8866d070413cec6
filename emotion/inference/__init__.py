"""Saved models, and predictions from them."""
