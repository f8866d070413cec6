"""Scores with their intervals, on a run's own folds or on another corpus, and between runs."""
