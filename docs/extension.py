"""A Griffe extension that prepares the docstrings and classes for the API reference."""

import re
from typing import Any

import griffe

# A doctest: a line that starts with the prompt, and all that follow up to a blank line.
_DOCTEST = re.compile(r"^( *)>>> .*(\n.+)*", re.MULTILINE)


class ReferenceExtension(griffe.Extension):
    """The hooks that Griffe calls for each object that it reads from the source."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        """Put each doctest into a code fence, since Markdown would read `>>>` as a quotation."""
        if obj.docstring:
            obj.docstring.value = _DOCTEST.sub(r"\1```pycon\n\g<0>\n\1```", obj.docstring.value)

    def on_class_instance(self, *, cls: griffe.Class, **_: Any) -> None:
        """Mark a Flax module as the dataclass that it is, so that its signature is shown."""
        if any(base.canonical_path == "flax.linen.Module" for base in cls.bases):
            dataclass = griffe.ExprName("dataclasses.dataclass")
            cls.decorators.append(griffe.Decorator(dataclass, lineno=None, endlineno=None))
