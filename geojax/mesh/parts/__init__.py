"""The parts inside a file: the objects of a plate, a scene or an assembly."""
