"""Download the public benchmarks."""
