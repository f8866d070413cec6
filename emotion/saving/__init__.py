"""Trained models on disk, and those models as back ends of the predictor."""
