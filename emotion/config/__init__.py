"""Options: their types and defaults, and overriding them from a file or the command line."""
