"""Parse the Princeton Shape Benchmark's class files (`.cla`)."""

from geojax._base.errors import DataError
from geojax.data.records import Member


def parse_class_file(text: str) -> tuple[list[Member], dict[str, str]]:
    """Parse the text of a class file.

    Returns:
        A member for each id, labelled with the class that lists it, and the parent of each class
        that has one.
    """
    lines = [(n, line.split()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    match [words for _, words in lines[:2]]:
        case [[magic, _], [_, total]] if magic.upper() == "PSB" and total.isdecimal():
            pass
        case _:
            raise DataError("is not a class file: it does not start with PSB 1 and two counts")

    members: list[Member] = []
    parents: dict[str, str] = {}
    label, remaining = "", 0
    for number, words in lines[2:]:
        match words:
            case [name, parent, count] if not remaining and count.isdecimal():
                label, remaining = name, int(count)
                parents |= {} if parent == "0" else {name: parent}
            case [identifier] if remaining:
                members.append(Member(identifier, label))
                remaining -= 1
            case _:
                wanted = f"another id of {label!r}" if remaining else "`name parent count`"
                raise DataError(f"line {number} should be {wanted}, not {' '.join(words)!r}")
    if remaining or len(members) != int(total):
        raise DataError(f"declares {total} shapes but lists {len(members)}")
    return members, parents
