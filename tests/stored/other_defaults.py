"""Print what stored examples answer once every number in the source of the methods is edited.

Usage, with `tests` on the path: `python other_defaults.py FOLDER NAME...`
"""

import ast
import json
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path

EDITED_PACKAGES = ("geojax.learning.", "geojax.methods.recipes.", "geojax.methods.composed")
unedited_code = SourceFileLoader.get_code


def edit_numbers(node):
    """Halve a float or add one to an integer, also in a tuple. Zero means "off", and stays."""
    for item in node.elts if isinstance(node, ast.Tuple) else [node]:
        if isinstance(item, ast.Constant) and type(item.value) in (int, float) and item.value:
            item.value = item.value / 2 if type(item.value) is float else item.value + 1


def edited_code(loader, name):
    """Compile a module with other values for its constants and its classes' defaults."""
    if not name.startswith(EDITED_PACKAGES):
        return unedited_code(loader, name)
    module = ast.parse(loader.get_source(name))
    for scope in [module, *(node for node in module.body if isinstance(node, ast.ClassDef))]:
        for node in scope.body:
            if isinstance(node, ast.Assign | ast.AnnAssign):
                edit_numbers(node.value)
    return compile(module, loader.path, "exec")


if __name__ == "__main__":
    SourceFileLoader.get_code = edited_code
    from stored.examples import predictions, rankings

    import geojax

    folder, answers = Path(sys.argv[1]), {"gamma": geojax.learning.KernelRidge().kernel_gamma}
    for name in sys.argv[2:]:
        answers[name] = (rankings if "indexes" in name else predictions)(folder / name, folder)
    print(json.dumps(answers))
