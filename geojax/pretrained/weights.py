"""Finding the weights of a pretrained network, in a folder or on Hugging Face."""

import hashlib
import json
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from geojax._base.errors import StorageError, one_line
from geojax._base.optional import require


class PublishedNetwork(NamedTuple):
    """A family of pretrained networks, and where its weights are found.

    Attributes:
        title: Its name in messages. In lower case it is the `model_type` of its configuration.
        usual: The name of its default weights on Hugging Face.
        revision: The pinned revision of those weights. A later upload would have another checksum,
            and stored models would refuse it.
        variable: The environment variable that names a folder to use in place of those weights.
        files: The files in a folder of weights: the configuration, the tensors, and then others.
        alternative: The end of an error message, which says what to do without the weights.
    """

    title: str
    usual: str
    revision: str
    variable: str
    files: tuple[str, ...]
    alternative: str = ""


# The default image encoder, of 88 MB.
DINOV2 = PublishedNetwork(
    "DINOv2",
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "GEOJAX_WEIGHTS",
    ("config.json", "model.safetensors"),
    "; or choose a method that needs none, such as --method wks or dbn",
)
# The encoder of images and texts, of 813 MB.
SIGLIP = PublishedNetwork(
    "SigLIP",
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "GEOJAX_SIGLIP_WEIGHTS",
    ("config.json", "model.safetensors", "spiece.model"),
)


class WeightFiles(NamedTuple):
    """The files of one set of weights on this machine.

    Attributes:
        network: The family that they belong to.
        config: The JSON file with the network's sizes.
        tensors: The safetensors file.
        digest: The start of that file's SHA-256, which identifies the weights wherever they are.
    """

    network: PublishedNetwork
    config: Path
    tensors: Path
    digest: str


def _absolute_if_folder(source: str) -> str:
    """Return the absolute path if `source` is a folder, and otherwise `source` unchanged."""
    path = Path(source).expanduser()
    return str(path.absolute()) if path.is_dir() else source


# The setting that says where weights are: a name on Hugging Face, or a folder.
WeightsSource = Annotated[str, AfterValidator(_absolute_if_folder)]


def holds_network(source: str, network: PublishedNetwork) -> bool:
    """Return whether a `source` of weights is of this `network`, by its configuration or name."""
    with suppress(OSError, ValueError):
        source = json.loads(Path(source, "config.json").read_bytes()).get("model_type", "")
    return network.title.lower() in source.lower()


def find_weights(source: str, network: PublishedNetwork = DINOV2) -> WeightFiles:
    """Find the weights that `source` names, downloading them if needed.

    The `source` is a folder, or a name on Hugging Face. For the `network`'s default name, a folder
    in its environment variable is used instead.
    """
    folder = os.environ.get(network.variable) if source == network.usual else None
    folder = source if Path(source).is_dir() or Path(source).is_absolute() else folder
    files = [Path(folder, name) for name in network.files] if folder else _download(source, network)
    try:
        stamps = tuple((path, path.stat().st_mtime_ns) for path in files)
        return WeightFiles(network, files[0], files[1], _check_and_digest(stamps, network))
    except (OSError, ValueError) as error:
        raise StorageError(
            f"{files[0].parent}: needs the {' and '.join(network.files)} of a {network.title} "
            f"network ({one_line(error)})"
        ) from error


@cache
def _download(name: str, network: PublishedNetwork) -> list[Path]:
    """Return the paths of the named weights' files, downloading those that are not cached."""
    hub = require("huggingface_hub")
    revision = network.revision if name == network.usual else None

    def fetch(file: str) -> Path:
        # A cached copy is used without asking the server, so that nothing waits for the network.
        if isinstance(cached := hub.try_to_load_from_cache(name, file, revision=revision), str):
            return Path(cached)
        return Path(hub.hf_hub_download(name, file, revision=revision))

    try:
        return list(map(fetch, network.files))
    except Exception as error:  # the client's errors share no base; the message names the type
        raise StorageError(
            f"the weights {name!r} are not a folder, and Hugging Face did not give them "
            f"({type(error).__name__}). Connect and try again; or copy their "
            f"{' and '.join(network.files)} into a folder and set {network.variable} to it "
            f"(for other weights, --set weights=FOLDER){network.alternative}"
        ) from error


@cache
def _check_and_digest(stamps: tuple[tuple[Path, int], ...], network: PublishedNetwork) -> str:
    """Check that the weights are of this `network`, and return a digest of their tensors.

    The `stamps` pair each file with its modification time, so that a changed file is read again.
    """
    (config, _), (tensors, _) = stamps[:2]
    settings = json.loads(config.read_bytes())
    if (kind := settings.get("model_type")) != network.title.lower():
        raise ValueError(f"they are of {kind}: --set network= says which is meant")
    if settings.get("use_swiglu_ffn"):
        raise ValueError("only dinov2-small, -base and -large, and networks like them, are built")
    # Hugging Face's cache names a large file by its checksum, which saves seconds of hashing.
    target = tensors.resolve()
    if target.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", target.name):
        return target.name[:12]
    with tensors.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]
