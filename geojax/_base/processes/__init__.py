"""Run functions in other processes."""
