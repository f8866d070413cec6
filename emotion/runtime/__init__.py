"""What every command needs while it runs: progress on stderr, and a thread for each core."""
