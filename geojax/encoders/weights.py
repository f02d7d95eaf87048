"""Finding the weights of a pretrained network, in a folder or on Hugging Face."""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from geojax.errors import StorageError, one_line

USUAL_WEIGHTS = "facebook/dinov2-small"

# A later upload under the same name would have another checksum, and stored models would refuse it.
_REVISIONS = {USUAL_WEIGHTS: "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
_CONFIG, _TENSORS = "config.json", "model.safetensors"


@dataclass(frozen=True)
class Weights:
    """`digest` identifies them by their content, wherever they lie."""

    config: Path
    tensors: Path
    digest: str


def find_weights(source: str) -> Weights:
    """`source` is a folder or a name. `GEOJAX_WEIGHTS` says where the usual ones lie."""
    folder = os.environ.get("GEOJAX_WEIGHTS") if source == USUAL_WEIGHTS else None
    folder = source if Path(source).is_dir() or Path(source).is_absolute() else folder
    config, tensors = (
        (Path(folder, name) for name in (_CONFIG, _TENSORS)) if folder else _hub(source)
    )
    try:
        stamps = tuple((path, path.stat().st_mtime_ns) for path in (config, tensors))
        return Weights(config, tensors, _checked_digest(stamps))
    except (OSError, ValueError) as error:
        raise StorageError(
            f"{config.parent}: needs the {_CONFIG} and {_TENSORS} of a DINOv2 network "
            f"({one_line(error)})"
        ) from error


@cache
def _hub(name: str) -> tuple[Path, Path]:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    revision = _REVISIONS.get(name)

    def fetched(file: str) -> Path:
        # A copy that is here already is used as it is, with no wait for the network.
        held = try_to_load_from_cache(name, file, revision=revision)
        return Path(
            held if isinstance(held, str) else hf_hub_download(name, file, revision=revision)
        )

    try:
        return fetched(_CONFIG), fetched(_TENSORS)
    except Exception as error:  # the client raises errors of many kinds
        raise StorageError(
            f"the weights {name!r} are not a folder, and Hugging Face did not give them "
            f"({type(error).__name__}). Connect and try again; or copy their {_CONFIG} and "
            f"{_TENSORS} into a folder and set GEOJAX_WEIGHTS to it (for other weights, --set "
            "weights=FOLDER); or choose a method that needs none, such as --method wks or dbn"
        ) from error


@cache
def _checked_digest(stamps: tuple[tuple[Path, int], ...]) -> str:
    (config, _), (tensors, _) = stamps
    about = json.loads(config.read_bytes())
    if about.get("model_type") != "dinov2" or about.get("use_swiglu_ffn"):
        raise ValueError("only dinov2-small, -base and -large, and networks like them, are built")
    with tensors.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]
