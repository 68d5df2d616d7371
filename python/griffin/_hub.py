"""Finds a model's folder or GGUF file, and downloads it if need be."""

import json
import os
import re
import tempfile
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

from . import _native
from ._extras import import_extra, read_object
from ._options import wrong_type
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
_PART = re.compile(r"(.*)-\d{5}(-of-(\d{5})\.gguf)")
_HEADER_BYTES = 16 << 20  # Llama 3's header takes half of it.
_LATER_HEADER_BYTES = 1 << 20  # Only a model's first part has the vocabulary.


def find_model(model: str | os.PathLike[str], revision: str | None, gguf_file: str | None) -> Path:
    if gguf_file is not None and not isinstance(gguf_file, str):
        raise wrong_type("gguf_file", gguf_file, "a str")
    if gguf_file == "":
        raise Error("load: gguf_file is empty")
    expanded = os.path.expanduser(model)  # noqa: PTH111
    if expanded.endswith(".gguf") and not gguf_file and not Path(expanded).exists():
        raise Error(f"load: there is no file {expanded}. Name one on the hub with gguf_file")
    path = _local(model, "the model's name")
    if path is None:
        name = str(model)
        if gguf_file:
            return _from_hub(name, partial(_download_gguf, name, revision, gguf_file))
        return _from_hub(
            name, lambda: _cached_if_unreachable(name, revision) or _download(name, revision)
        )
    if revision is not None:
        kind = "folder" if path.is_dir() else "file"
        raise Error(f"load: revision is for the hub, but {path} is a {kind}")
    if gguf_file and not (path / gguf_file).is_file():
        raise Error(f"load: there is no file {path / gguf_file}", code=ErrorCode.IO)
    return path / (gguf_file or "")


def find_tokenizer(name: str | os.PathLike[str]) -> Path:
    """A folder that has a tokenizer.json."""
    folder = _local(name, "the tokenizer's name") or _from_hub(
        str(name), partial(_download_tokenizer, str(name))
    )
    if not (folder / "tokenizer.json").is_file():
        raise Error(f"load: tokenizer is {folder}, but must be a folder with a tokenizer.json")
    return folder


def _local(name: str | os.PathLike[str], what: str) -> Path | None:
    """None for what can only be a name on the hub."""
    if not os.fspath(name):
        raise Error(f"load: {what} is empty")
    path = Path(os.path.expanduser(name))  # noqa: PTH111, since that raises for an unknown user.
    if path.exists():
        return path.absolute()
    if not isinstance(name, str) or name.startswith(("/", ".", "~")) or name.count("/") > 1:
        raise Error(f"load: there is no folder {path}")
    return None


def _from_hub(name: str, download: Callable[[], Path]) -> Path:
    import_extra("huggingface_hub", f"{name} is not a folder, and downloading it")
    try:
        return download()
    except Error:
        raise
    except Exception as error:  # The hub's HTTP and Xet clients each have errors of their own.
        hint = ". For a GGUF file, give gguf_file" if name.upper().endswith("GGUF") else ""
        raise Error(
            f"load: {name} is not a folder, and cannot be downloaded: {error}{hint}",
            code=ErrorCode.IO,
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


def _fetch(name: str, commit: str, file: str) -> bool:
    """Whether the model has it. Offline, the cache is all that it has."""
    from huggingface_hub import _CACHED_NO_EXIST, constants, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    if try_to_load_from_cache(name, file, revision=commit) is _CACHED_NO_EXIST:
        return False
    try:
        return bool(hf_hub_download(name, file, revision=commit))
    except LocalEntryNotFoundError as error:
        # It stands for a failed connection, but also for a mirror's plain 404.
        status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
        if status != HTTPStatus.NOT_FOUND and not constants.HF_HUB_OFFLINE:
            raise
    except EntryNotFoundError:
        pass
    return False


def _download(name: str, revision: str | None) -> Path:
    """Fetches only the files that are needed, all of one commit."""
    from huggingface_hub import constants, hf_hub_download

    folder = Path(hf_hub_download(name, "config.json", revision=revision)).parent
    fetch = partial(_fetch, name, folder.name)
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


def _download_tokenizer(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    folder = Path(hf_hub_download(name, "tokenizer.json")).parent
    for file in _OPTIONAL:
        _fetch(name, folder.name, file)
    return folder


def _download_gguf(name: str, revision: str | None, file: str) -> Path:
    """All the parts of a split model, of one commit."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    part = _PART.fullmatch(file)
    numbers = range(1, int(part[3]) + 1) if part else ()
    first, *rest = [f"{part[1]}-{i:05}{part[2]}" for i in numbers if part] or [file]
    if not isinstance(try_to_load_from_cache(name, first, revision=revision), str):
        _check_gguf_headers(name, revision, [first, *rest])
    path = Path(hf_hub_download(name, first, revision=revision))
    commit = path.parents[len(Path(first).parts) - 1].name
    for other in rest:
        hf_hub_download(name, other, revision=commit)
    return path


def _check_gguf_headers(name: str, revision: str | None, parts: list[str]) -> None:
    """Refuses an unsupported model from the start of each part, before gigabytes of weights."""
    from huggingface_hub import get_hf_file_metadata, get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers

    with tempfile.TemporaryDirectory() as folder:
        for part in parts:
            url = hf_hub_url(name, part, revision=revision)
            size = get_hf_file_metadata(url).size or 0
            wanted = _HEADER_BYTES if part == parts[0] else _LATER_HEADER_BYTES
            with Path(folder, Path(part).name).open("wb") as start:
                start.write(_read_start(get_session(), url, build_hf_headers(), wanted))
                start.truncate(size)  # The rest is a hole, which takes no room.
        try:
            _native.check_config(os.fsencode(Path(folder, Path(parts[0]).name)))
        except Error as error:
            if error.code == ErrorCode.UNSUPPORTED:
                raise Error(str(error).replace(folder, name), code=error.code) from None


def _read_start(session: Any, url: str, headers: dict[str, str], size: int) -> bytes:  # noqa: ANN401
    """Streamed, since a mirror may ignore the range. The hub's client is httpx, or was requests."""
    is_httpx = callable(session.stream)
    request = partial(session.stream, "GET") if is_httpx else partial(session.get, stream=True)
    start = bytearray()
    with request(url, headers=headers | {"Range": f"bytes=0-{size - 1}"}, timeout=10) as response:
        response.raise_for_status()
        for chunk in response.iter_bytes() if is_httpx else response.iter_content(1 << 16):
            start += chunk
            if len(start) >= size:
                break
    return bytes(start)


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
