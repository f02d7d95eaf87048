"""Finding the weights of a pretrained network, in a folder or on Hugging Face."""

import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from geojax._base.errors import StorageError, one_line


class Network(NamedTuple):
    """A kind of published network.

    Attributes:
        title: What messages call it.
        usual: The name of its usual weights on Hugging Face.
        revision: Their revision. A later upload would have another checksum, which stored models
            would refuse.
        variable: The environment variable that says where they lie, if not there.
        files: What a folder of its weights holds: the configuration, the tensors, and any more.
        instead: What a user without the weights can do.
    """

    title: str
    usual: str
    revision: str
    variable: str
    files: tuple[str, ...]
    instead: str = ""


DINOV2 = Network(
    "DINOv2",
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "GEOJAX_WEIGHTS",
    ("config.json", "model.safetensors"),
    "; or choose a method that needs none, such as --method wks or dbn",
)
SIGLIP = Network(
    "SigLIP",
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "GEOJAX_SIGLIP_WEIGHTS",
    ("config.json", "model.safetensors", "spiece.model"),
)


@dataclass(frozen=True)
class Weights:
    """`digest` identifies them by their content, wherever they lie."""

    network: Network
    config: Path
    tensors: Path
    digest: str


def absolute_if_folder(source: str) -> str:
    """A `source` of weights that holds from any working folder."""
    path = Path(source).expanduser()
    return str(path.absolute()) if path.is_dir() else source


def is_of(source: str, network: Network) -> bool:
    """Whether a `source` of weights is that of this `network`, by its configuration or its name."""
    with suppress(OSError, ValueError):
        source = json.loads(Path(source, "config.json").read_bytes()).get("model_type", "")
    return network.title.lower() in source.lower()


def find_weights(source: str, network: Network = DINOV2) -> Weights:
    """The weights of a `network` that a `source` gives: a folder, or a name."""
    folder = os.environ.get(network.variable) if source == network.usual else None
    folder = source if Path(source).is_dir() or Path(source).is_absolute() else folder
    files = [Path(folder, name) for name in network.files] if folder else _hub(source, network)
    try:
        stamps = tuple((path, path.stat().st_mtime_ns) for path in files)
        return Weights(network, files[0], files[1], _checked_digest(stamps, network))
    except (OSError, ValueError) as error:
        raise StorageError(
            f"{files[0].parent}: needs the {' and '.join(network.files)} of a {network.title} "
            f"network ({one_line(error)})"
        ) from error


@cache
def _hub(name: str, network: Network) -> list[Path]:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    revision = network.revision if name == network.usual else None

    def fetched(file: str) -> Path:
        # A copy that is here already is used as it is, with no wait for the network.
        held = try_to_load_from_cache(name, file, revision=revision)
        return Path(
            held if isinstance(held, str) else hf_hub_download(name, file, revision=revision)
        )

    try:
        return list(map(fetched, network.files))
    except Exception as error:  # the client's errors share no base; the message names the type
        raise StorageError(
            f"the weights {name!r} are not a folder, and Hugging Face did not give them "
            f"({type(error).__name__}). Connect and try again; or copy their "
            f"{' and '.join(network.files)} into a folder and set {network.variable} to it "
            f"(for other weights, --set weights=FOLDER){network.instead}"
        ) from error


@cache
def _checked_digest(stamps: tuple[tuple[Path, int], ...], network: Network) -> str:
    (config, _), (tensors, _) = stamps[:2]
    about = json.loads(config.read_bytes())
    if about.get("model_type") != network.title.lower():
        raise ValueError(
            f"they are of {about.get('model_type')}: --set network= says which is meant"
        )
    if about.get("use_swiglu_ffn"):
        raise ValueError("only dinov2-small, -base and -large, and networks like them, are built")
    # Hugging Face's cache names a large file by its checksum, which takes seconds to compute.
    if (target := tensors.resolve()).parent.name == "blobs" and re.fullmatch(
        "[0-9a-f]{64}", target.name
    ):
        return target.name[:12]
    with tensors.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]
