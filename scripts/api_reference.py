"""Print the API reference, which is built from the docstrings of the public names.

python scripts/api_reference.py > docs/api.md
"""

from collections.abc import Iterator
from pathlib import Path

import griffe

MODULES = ("geojax", "geojax.nn", "geojax.training", "geojax.learning", "geojax.testing")
# What functions return, and users therefore meet, though they need not import it.
RESULTS = (
    "models.results.DescriptorRows",
    "extraction.per_vertex.VertexRows",
    "models.results.Predictions",
    "models.results.Matches",
    "evaluation.results.Evaluation",
    "evaluation.results.Conditions",
    "evaluation.results.Classification",
    "evaluation.results.Retrieval",
    "evaluation.comparison.Comparison",
    "evaluation.comparison.MethodScore",
    "evaluation.comparison.PairedTest",
    "copies.results.Duplicates",
    "copies.results.Copy",
    "copies.results.Related",
    "copies.difference.Difference",
    "copies.difference.Region",
    "copies.difference.ScanFit",
    "mesh.parts.records.FilePart",
    "neighbours.ranking.Ranking",
    "search.clusters.Clustering",
    "mesh.inspection.Inspection",
    "datasets.records.Collection",
)
_LISTS = {"parameters": "Arguments", "attributes": "Attributes", "raises": "Raises"}


def public(module: griffe.Module) -> Iterator[griffe.Object]:
    """The functions and classes that a module exports, by name."""
    is_package = module.is_init_module
    for name, member in sorted(module.members.items(), key=lambda pair: pair[0].lower()):
        if name.startswith("_") or member.is_alias != is_package or name == "lazy_loader":
            continue
        target = member.final_target if member.is_alias else member
        if target.is_class or target.is_function:
            yield target


def signature(function: griffe.Function) -> str:
    """The call with its defaults. The types are in the text."""
    parts = []
    for parameter in function.parameters:
        kind = parameter.kind.value
        if kind == "keyword-only" and not any(part.startswith("*") for part in parts):
            parts.append("*")
        if kind.startswith("variadic"):
            parts.append(("*" if "positional" in kind else "**") + parameter.name)
        elif parameter.name not in ("self", "cls"):
            default = "" if parameter.default is None else f"={parameter.default}"
            parts.append(parameter.name + default)
    return f"({', '.join(parts)})"


def text(member: griffe.Object) -> Iterator[str]:
    """The paragraphs of a docstring, in Markdown."""
    for section in member.docstring.parse("google", warnings=False):
        kind = section.kind.value
        if kind == "text":
            yield section.value
        elif kind in _LISTS:
            items = (
                f"- `{getattr(item, 'name', item.annotation)}`: {_line(item.description)}"
                for item in section.value
            )
            yield f"{_LISTS[kind]}:\n\n" + "\n".join(items)
        elif kind == "returns":
            yield "Returns: " + _line(" ".join(item.description for item in section.value))
        elif kind == "admonition":
            yield f"```pycon\n{section.value.contents}\n```"


def entry(title: str, member: griffe.Object) -> Iterator[str]:
    """A function, or a class with its documented methods and properties."""
    yield f"### {title}"
    function = member.members.get("__init__") if member.is_class else member
    if function and member.path.removeprefix("geojax.") not in RESULTS:
        yield f"`{member.name}{signature(function)}`"
    yield from text(member)
    for name, part in member.members.items() if member.is_class else ():
        if part.docstring and not name.startswith("_"):
            yield f"#### `{member.name}.{name}{signature(part) if part.is_function else ''}`"
            yield from text(part)


def _line(description: str) -> str:
    return " ".join(description.split())


def main() -> None:
    package = griffe.load("geojax", search_paths=[Path(__file__).parents[1]])
    sections = {"Results": {package[path].name: package[path] for path in RESULTS}}
    for module in reversed(MODULES):
        prefix, members = f"{module}.".removeprefix("geojax."), package.modules_collection[module]
        sections = {module: {prefix + m.name: m for m in public(members)}} | sections
    print("# API reference\n\n`python scripts/api_reference.py` prints this page.")
    anchors: list[str] = []
    for section, members in sections.items():
        for title in members:  # `index` and `Index` would have the same anchor
            anchor = title.lower().replace(".", "")
            anchors.append(f"{anchor}-1" if anchor in anchors else anchor)
        own = zip(members.values(), anchors[-len(members) :], strict=True)
        print(f"\n**{section}:**", ", ".join(f"[{m.name}](#{anchor})" for m, anchor in own))
    for section, members in sections.items():
        print(f"\n## {section}")
        for title, member in members.items():
            print(*(f"\n{paragraph}\n" for paragraph in entry(title, member)), sep="", end="")


if __name__ == "__main__":
    main()
