"""Limits on the size of the input. Readers check them before they allocate memory."""

from geojax._base.errors import ShapeError

# The limits were set by judgement, to admit real files while bounding memory and time.
MAX_FILE_BYTES = 2**30  # the size of one file
MAX_UNPACKED_BYTES = 2**30  # the size of one file's data after decompression
MAX_FACES = 20_000_000  # triangles in one shape
MAX_VERTICES = 3 * MAX_FACES  # STL gives each triangle three vertices of its own
# A scene can repeat a surface for a few bytes a copy, so these bound what a small file can cost.
MAX_PLACEMENTS = 100_000  # instances of nodes and surfaces in a scene
MAX_REPEATS = 2500  # placed triangles for each stored one
FREELY_REPEATED_FACES = 400_000  # up to this many placed triangles, any ratio is allowed
MAX_MEMBERS = 1_000_000  # files in an archive
MAX_NESTING = 2  # levels of archives within an archive
READING_SECONDS = 60  # the time that a native reader has for any file
READING_SECONDS_PER_MB = 20  # the further time that it has for each megabyte


def check_counts(*, vertices: int = 0, faces: int = 0) -> None:
    """Raise `ShapeError` if a declared number of vertices or faces is negative or too large."""
    for count, limit, what in ((faces, MAX_FACES, "faces"), (vertices, MAX_VERTICES, "vertices")):
        if count < 0:
            raise ShapeError(f"declares a negative number of {what}")
        if count > limit:
            raise ShapeError(f"declares {count:,} {what}, past the limit of {limit:,}")


def check_placements(count: int) -> None:
    """Raise `ShapeError` if a scene places too many nodes and parts."""
    if count > MAX_PLACEMENTS:
        raise ShapeError(f"places more nodes and parts than the limit of {MAX_PLACEMENTS:,}")


def check_repeats(stored: int, placed: int) -> None:
    """Raise `ShapeError` if instancing multiplies a scene too much.

    Args:
        stored: The number of triangles or points that the file stores.
        placed: Their number once every instance is in place.
    """
    if placed > (limit := max(MAX_REPEATS * stored, FREELY_REPEATED_FACES)):
        repeats = f"repeats its {stored:,} triangles into {placed:,}"
        raise ShapeError(f"{repeats}, past the limit of {limit:,}: export fewer copies")


def check_file_size(size: int) -> None:
    """Raise `ShapeError` if a file of `size` bytes is too large."""
    if size > MAX_FILE_BYTES:
        raise ShapeError(f"has {size:,} bytes, past the limit of {MAX_FILE_BYTES:,}")


def check_members(count: int) -> None:
    """Raise `ShapeError` if an archive holds too many files."""
    if count > MAX_MEMBERS:
        raise ShapeError(f"holds more files than the limit of {MAX_MEMBERS:,}")


def seconds_to_read(size: int) -> float:
    """Return the time limit, in seconds, of a native reader for a file of `size` bytes."""
    return READING_SECONDS + READING_SECONDS_PER_MB * size / 1e6


def check_unpacked_size(size: int) -> None:
    """Raise `ShapeError` if `size` bytes of decompressed data are too many."""
    if size > MAX_UNPACKED_BYTES:
        raise ShapeError(f"unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes")
