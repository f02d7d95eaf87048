"""Read label files and tables of features."""
