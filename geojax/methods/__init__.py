"""Named recipes behind one contract, and the models that they fit."""
