"""Where torch computes: devices, threads, and the ranks that train one model together."""
