"""One compiled, data-parallel training loop for all models, and its checkpoints."""
