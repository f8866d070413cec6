"""Models: one file for each, complete on construction from a spec and keyword options."""
