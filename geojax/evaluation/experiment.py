"""Build a method and a protocol from a configuration file and the arguments that override it."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geojax._base.errors import UsageError, one_line
from geojax._base.files import PathLike, decode
from geojax._base.settings import configure, unused_notes
from geojax.evaluation.protocol import Protocol
from geojax.methods.building import MethodLike, make_method
from geojax.methods.contract import Method
from geojax.methods.models.segmenting import for_segmentation
from geojax.methods.registry import DEFAULT_FOR_SEGMENTATION, DEFAULT_FOR_STATISTICS

# The top-level keys that a configuration file may have, with the type of each.
_SECTIONS = {"method": str, "protocol": dict, "settings": dict}
# The tasks that have a default method of their own.
_DEFAULT_FOR_TASK = {"regress": DEFAULT_FOR_STATISTICS, "segment": DEFAULT_FOR_SEGMENTATION}
# The settings that size a random training part. An argument for one overrides a file's other.
_SPLIT_SIZES = {"train_fraction": None, "train_per_class": None}


@dataclass(frozen=True)
class Experiment:
    """A method and a protocol, with `notes` on any options that were given and have no effect."""

    method: Method
    protocol: Protocol
    notes: tuple[str, ...] = ()


def plan_experiment(
    method: MethodLike,
    config: PathLike | None,
    settings: Mapping[str, Any] | None,
    protocol: Mapping[str, Any],
) -> Experiment:
    """Merge a `method` or a `config` file with further `settings` and values of the `protocol`.

    Arguments that are not None win over the file, and the file over the defaults.
    """
    if method is not None and config is not None:
        raise UsageError("give a method or a configuration file, not both")
    if config is None:
        method = _DEFAULT_FOR_TASK.get(str(protocol.get("task"))) if method is None else method
        base = Experiment(make_method(method), Protocol())
    else:
        try:
            base = _read_config(Path(config))
        except (OSError, ValueError, UsageError) as error:
            raise UsageError(f"{config}: {one_line(error)}") from error
    given = _without_none(protocol)
    merged = configure(
        base.protocol, _SPLIT_SIZES | given if _SPLIT_SIZES.keys() & given else given
    )
    chosen = configure(base.method, settings or {})
    has_head = merged.uses_labels and merged.task != "regress"
    notes = unused_notes(chosen, settings, "with labels" if has_head else "without labels")
    for name in _SPLIT_SIZES:
        if not merged.uses_labels and getattr(merged, name) and name not in given:
            merged = configure(merged, {name: None})  # the file set it for another task
            notes += (f"the configuration's {name} has no effect without labels",)
    if merged.supervised and merged.task != "retrieve":
        nouns = {"classify": "classification", "regress": "regression", "segment": "segmentation"}
        task = nouns[merged.task]
        notes += (f"--supervised has no effect on {task}, which always learns labels",)
    chosen = for_segmentation(chosen) if merged.task == "segment" else chosen
    return Experiment(chosen, merged, notes)


def plan_comparison(
    configs: Sequence[PathLike], protocol: Mapping[str, Any]
) -> tuple[dict[str, Method], Protocol]:
    """Read the methods of some configuration files, and the one protocol that they share.

    Args:
        configs: The files. With none, the protocol is the default one.
        protocol: Values that win over those of the files, unless they are None.

    Returns:
        Each file's method under the file's name, and the protocol.
    """
    planned = {Path(path).stem: plan_experiment(None, path, None, protocol) for path in configs}
    if len(planned) < len(configs):
        raise UsageError("two configuration files have the same name: rename one")
    protocols = [experiment.protocol for experiment in planned.values()]
    first, *others = protocols or [configure(Protocol(), _without_none(protocol))]
    if differing := [k for k, v in vars(first).items() if any(vars(o)[k] != v for o in others)]:
        raise UsageError(
            f"the configuration files differ in {' and '.join(differing)}, but a comparison has "
            "one protocol: give the value to use as an option"
        )
    return {name: experiment.method for name, experiment in planned.items()}, first


def _without_none(protocol: Mapping[str, Any]) -> dict[str, Any]:
    """Return the entries of `protocol` that the caller gave, which are those that are not None."""
    return {name: value for name, value in protocol.items() if value is not None}


def _read_config(path: Path) -> Experiment:
    """Read the method and the protocol from a TOML configuration file."""
    document = tomllib.loads("\n".join(decode(path.read_bytes()).splitlines()))
    for key, value in document.items():
        if not isinstance(value, _SECTIONS.get(key, ())):
            raise UsageError(f"unexpected {key!r}: a file has method, [protocol] and [settings]")
    if "method" not in document:
        raise UsageError('names no method: add a line such as method = "deepgm"')
    method = make_method(document["method"], document.get("settings"))
    return Experiment(method, configure(Protocol(), document.get("protocol", {})))
