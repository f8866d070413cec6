"""From what a user hands over to answers. Nothing here imports torch: a model is called through `Backend`."""
