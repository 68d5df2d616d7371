"""The packages of the extra [models], and the JSON files that go with them."""

import importlib
import json
import os
from pathlib import Path
from types import ModuleType
from typing import Any

from ._types import Error, ErrorCode


def import_extra(name: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{purpose} needs {error.name}. Install it with: pip install 'griffin-kernels[models]'",
            name=error.name,
        ) from error


def read_object(path: Path) -> dict[str, Any]:
    """Empty if there is no such file. A link that leads nowhere is an error."""
    if not os.path.lexists(path):
        return {}
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        code = ErrorCode.IO if isinstance(error, OSError) else ErrorCode.INVALID_DATA
        raise Error(f"cannot read {path}: {error}", code=code) from error
    if not isinstance(value, dict):
        raise Error(f"{path} is not a JSON object", code=ErrorCode.INVALID_DATA)
    return value
