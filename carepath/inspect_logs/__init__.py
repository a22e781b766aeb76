"""A run as logs of Inspect AI, for its viewer and its scanners."""
