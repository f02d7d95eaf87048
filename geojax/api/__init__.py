"""The public functions, such as `evaluate` and `index`, on which the command line is built."""
