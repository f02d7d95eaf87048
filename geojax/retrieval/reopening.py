"""Open an index for an update, which must keep the method and settings that made it."""

from pathlib import Path
from typing import Any

from geojax._base.errors import UsageError
from geojax._base.settings import SettingValues, configure, leaves
from geojax.mesh.units import Unit
from geojax.methods.contract import Method
from geojax.methods.models.model import Model
from geojax.methods.models.trees import trees_equal
from geojax.methods.registry import is_built_in
from geojax.retrieval.index import Index
from geojax.retrieval.storage import index_needs_code, open_index


def open_for_update(
    folder: Path,
    asked: Method | Model | None,
    settings: SettingValues,
    units: Unit | None,
    seed: int | None,
) -> tuple[Index, Method | Model]:
    """Open an index, and refuse arguments that differ from those that it was made with.

    Args:
        folder: The index's folder.
        asked: The method or the model that the caller gave, if any.
        settings: The caller's changes to the settings.
        units: The caller's unit, if any.
        seed: The caller's seed, if any.

    Returns:
        The index, and the method to fit again if need be, or else the model that it was given.
    """
    method = asked.method if isinstance(asked, Model) else asked
    is_own = method is not None and not is_built_in(method)
    old = open_index(folder, method if is_own and index_needs_code(folder) else None)
    stored = old.model.method
    # The value "collection" was decided when the index was made, and the index holds the outcome.
    decided = {name.split(".")[-1] for name in (*old.adaptive, "soups")}
    settings = {
        name: value
        for name, value in leaves(settings or {})
        if value != "collection" or name.split(".")[-1] not in decided
    }
    same_units = units in (None, stored.loading.units or "mm")
    same_seed = old.seed is None or seed in (None, old.seed)
    if not (_is_same_recipe(old.model, asked, settings) and same_units and same_seed):
        raise UsageError(
            f"{folder}: was made with another method, model, setting, unit or seed "
            f"({stored.name}); leave those out to update it, or pass --overwrite"
        )
    keeps_model = old.seed is None or isinstance(asked, Model)
    return old, old.model if keeps_model else configure(stored, settings)


def _is_same_recipe(model: Model, asked: Method | Model | None, settings: dict[str, Any]) -> bool:
    """Return whether an index's `model` agrees with what is `asked` for and its `settings`."""
    stored = model.method
    if isinstance(asked, Model):
        method = asked.method.in_units(stored.loading.units)
        is_same_method = (method.name, method.settings) == (stored.name, stored.settings)
        return is_same_method and trees_equal(asked.state, model.state)
    if asked is not None:
        is_other_built_in = is_built_in(asked) and asked.name != stored.name
        if is_other_built_in or is_built_in(asked) != is_built_in(stored):
            return False
    return configure(stored, {k: v for k, v in settings.items() if not callable(v)}) == stored
