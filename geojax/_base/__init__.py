"""What every other package needs: errors, files, settings, the cache, kernels and processes."""
