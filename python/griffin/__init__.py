"""Transformer inference operators and batch secp256k1, on the CPU and NVIDIA GPUs.

Arrays of NumPy, PyTorch, CuPy and JAX are used where they lie, on the caller's current stream.
"""

from . import _native, ec, models, nn
from ._after_import import after_import
from ._operators import use_pytorch
from ._patch import PatchReport, patch
from ._tuning import TuningAdvice, tuning_advice
from ._types import Error, ErrorCode
from .models import Engine, Model, load

__all__ = [
    "Engine",
    "Error",
    "ErrorCode",
    "Model",
    "PatchReport",
    "TuningAdvice",
    "devices",
    "ec",
    "load",
    "models",
    "nn",
    "num_threads",
    "patch",
    "set_num_threads",
    "tuning_advice",
]
__version__ = _native.version()

after_import("torch", use_pytorch)


def devices() -> list[str]:
    """The CPU, then every GPU that Griffin can use, as in ["cpu", "cuda:0"]."""
    return _native.devices()


def num_threads() -> int:
    """The most threads that a CPU call from this thread uses."""
    return _native.num_threads()


def set_num_threads(count: int) -> None:
    """Sets `num_threads()` for this thread, and for every thread that has yet to call Griffin.

    Zero restores the default, which is OpenMP's number of threads. PyTorch's stays as it is.
    """
    _native.set_num_threads(count)
