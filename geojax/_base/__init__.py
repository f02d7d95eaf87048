"""What every other package needs: errors, files, settings, progress, kernels and processes."""
