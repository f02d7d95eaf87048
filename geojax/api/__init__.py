"""The verbs at the top of the package, on which the command line is built."""
