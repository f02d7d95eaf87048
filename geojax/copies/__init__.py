"""Finding one shape in several files: for people who tidy a library, and for honest splits."""
