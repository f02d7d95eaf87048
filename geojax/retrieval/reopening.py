"""Opening an index for an update, which must go on with what the index was made with."""

from pathlib import Path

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
    own = old.model.method
    # The index holds what was decided for its collection.
    settings = {name: value for name, value in leaves(settings or {}) if value != "collection"}
    if isinstance(asked, Model):
        same = asked.method.in_units(own.loading.units).settings == own.settings
        same = same and asked.method.name == own.name and trees_equal(asked.state, old.model.state)
    else:
        same = asked is None or (
            not is_built_in(own) if is_own else asked.name == own.name and is_built_in(own)
        )
        same = (
            same and configure(own, {k: v for k, v in settings.items() if not callable(v)}) == own
        )
    same = same and units in (None, own.loading.units or "mm")
    if not same or (old.seed is not None and seed not in (None, old.seed)):
        raise UsageError(
            f"{folder}: was made with another method, model, setting, unit or seed ({own.name}); "
            "leave those out to update it, or pass --overwrite"
        )
    return old, old.model if old.seed is None or isinstance(asked, Model) else configure(
        own, settings
    )
