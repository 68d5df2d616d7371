"""Finds a model's folder, and downloads it if need be."""

import os
from http import HTTPStatus
from pathlib import Path

from . import _native
from ._extras import import_extra, read_object
from ._types import Error

_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_OPTIONAL = (
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
)


def find_folder(model: str | os.PathLike[str], revision: str | None) -> Path:
    if not os.fspath(model):
        raise Error("load: the model's name is empty")
    path = Path(os.path.expanduser(model))  # noqa: PTH111, since that raises for an unknown user.
    if path.is_dir():
        if revision is not None:
            raise Error(f"load: revision is for the hub, but {path} is a folder")
        return path.absolute()
    if path.exists():
        raise Error(f"load: {path} is a file, but must be the folder that holds config.json")
    if not isinstance(model, str) or model.startswith(("/", ".", "~")) or model.count("/") > 1:
        raise Error(f"load: there is no folder {path}")
    hub = import_extra("huggingface_hub", f"{model} is not a folder, and downloading it")
    try:
        return _download(model, revision)
    except Error:
        raise
    except (OSError, ValueError, hub.errors.EntryNotFoundError) as error:
        raise Error(f"load: {model} is not a folder, and cannot be downloaded: {error}") from error


def _download(name: str, revision: str | None) -> Path:
    """Fetches only the files that are needed, all of one commit."""
    from huggingface_hub import _CACHED_NO_EXIST, constants, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    folder = Path(hf_hub_download(name, "config.json", revision=revision)).parent
    _native.check_config(os.fsencode(folder))  # Before gigabytes of weights that would be refused.

    def fetch(file: str) -> bool:
        """Whether the model has it. Offline, the cache is all that it has."""
        if try_to_load_from_cache(name, file, revision=folder.name) is _CACHED_NO_EXIST:
            return False
        try:
            return bool(hf_hub_download(name, file, revision=folder.name))
        except LocalEntryNotFoundError as error:
            # It stands for a failed connection, but also for a mirror's plain 404.
            status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
            if status != HTTPStatus.NOT_FOUND and not constants.HF_HUB_OFFLINE:
                raise
        except EntryNotFoundError:
            pass
        return False

    for file in _OPTIONAL:
        fetch(file)
    if fetch(_WEIGHTS):
        return folder
    if fetch(_INDEX):
        for shard in _shards(folder / _INDEX):
            hf_hub_download(name, shard, revision=folder.name)
    elif constants.HF_HUB_OFFLINE:
        raise Error(f"load: the weights of {name} are not in the cache, and HF_HUB_OFFLINE is set")
    return folder


def _shards(index: Path) -> list[str]:
    """Whatever is wrong with the index is left out here, for the loader to name."""
    places = read_object(index).get("weight_map")
    files = map(str, places.values() if isinstance(places, dict) else ())
    return sorted({file for file in files if file.endswith(".safetensors") and "/" not in file})
