"""The stages that benchmark.py times. Each function yields the rows of a table."""
