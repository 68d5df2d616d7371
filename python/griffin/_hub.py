"""Finds a model's folder, and downloads it if need be."""

import json
import os
import re
from http import HTTPStatus
from pathlib import Path

from . import _native
from ._extras import import_extra, read_object
from ._types import Error, ErrorCode

_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_MODULES = "modules.json"
_SENTENCE_FILES = ("sentence_bert_config.json", "config_sentence_transformers.json")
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
    import_extra("huggingface_hub", f"{model} is not a folder, and downloading it")
    try:
        return _cached_if_unreachable(model, revision) or _download(model, revision)
    except Error:
        raise
    except Exception as error:  # The hub's HTTP and Xet clients each have errors of their own.
        raise Error(
            f"load: {model} is not a folder, and cannot be downloaded: {error}", code=ErrorCode.IO
        ) from error


def _cached_if_unreachable(name: str, revision: str | None) -> Path | None:
    """The cache's copy, if it has all the weights and the hub does not answer.

    The cache need not record which files a model lacks, and asking for one would take many retries.
    """
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json", revision=revision)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    if not all((folder / file).exists() for file in _shards(folder) or [_WEIGHTS]):
        return None
    url = hf_hub_url(name, "config.json", revision=revision)
    try:
        get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except Exception:
        return folder
    return None


def _download(name: str, revision: str | None) -> Path:
    """Fetches only the files that are needed, all of one commit."""
    from huggingface_hub import _CACHED_NO_EXIST, constants, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    folder = Path(hf_hub_download(name, "config.json", revision=revision)).parent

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

    if fetch(_MODULES):
        for file in (*_SENTENCE_FILES, *_pooling_configs(folder)):
            fetch(file)
    _native.check_config(os.fsencode(folder))  # Before gigabytes of weights that would be refused.
    for file in _OPTIONAL:
        fetch(file)
    if fetch(_WEIGHTS):
        return folder
    if fetch(_INDEX):
        for shard in _shards(folder):
            hf_hub_download(name, shard, revision=folder.name)
    elif constants.HF_HUB_OFFLINE:
        raise Error(
            f"load: the weights of {name} are not in the cache, and HF_HUB_OFFLINE is set",
            code=ErrorCode.IO,
        )
    return folder


def _pooling_configs(folder: Path) -> list[str]:
    """Whatever is wrong with the list of modules is left out here, for the loader to name."""
    try:
        modules = json.loads((folder / _MODULES).read_bytes())
        paths = [module["path"] for module in modules if module["type"].endswith(".Pooling")]
        return [f"{path}/config.json" for path in paths if re.fullmatch(r"\w+", path)]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []


def _shards(folder: Path) -> list[str]:
    """Whatever is wrong with the index is left out here, for the loader to name."""
    if (folder / _WEIGHTS).exists():
        return []
    places = read_object(folder / _INDEX).get("weight_map")
    files = map(str, places.values() if isinstance(places, dict) else ())
    return sorted({file for file in files if file.endswith(".safetensors") and "/" not in file})
