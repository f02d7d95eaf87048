"""The Laplace-Beltrami operator and its eigenpairs."""
