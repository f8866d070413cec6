"""Folds, and the DataModule that serves them."""
