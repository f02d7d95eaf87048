"""Download and unpack the public benchmark data sets."""
