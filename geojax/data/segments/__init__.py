"""Labels for the faces of shapes: opening a collection of them, reading and writing them."""
