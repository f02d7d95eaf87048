"""The stages that speed.py times. Each function yields the rows of a table."""
