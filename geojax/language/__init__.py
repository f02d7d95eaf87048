"""Words and pictures against the views of shapes, through SigLIP."""
