"""The fold loop and the run folder."""
