"""What DLPack leaves to each framework: its current stream, and how to make an array.

The native module calls these. No framework is imported here: whoever has an array has done that.
"""

import functools
import sys
from types import ModuleType

from ._types import AnyArray, Error

_DLPACK_GPUS = (2, 13)  # Device memory and managed memory.
_DLPACK_DEFAULT_STREAM = 1


class Framework:
    """Any producer of DLPack. Its arrays are made ready on CUDA's default stream."""

    # Whether it reads and frees arrays in the order of `stream`. If not, a call must wait.
    has_streams = False

    def stream(self, gpu: int) -> int:
        """The cudaStream_t on which its arrays on that GPU may be used."""
        return 0

    def export(self, array: AnyArray, writing: bool) -> object:
        """A DLPack capsule, or an object that gives one."""
        if array.__dlpack_device__()[0] in _DLPACK_GPUS:
            return array.__dlpack__(stream=_DLPACK_DEFAULT_STREAM)
        return array

    def empty(self, like: AnyArray, shape: tuple[int, ...], dtype: str) -> object:
        """A new array on the device of `like`."""
        if not hasattr(like, "__array_namespace__"):
            raise Error(f"Griffin cannot make an array of type {type(like).__name__}: pass out=")
        module = like.__array_namespace__()
        return module.empty(shape, dtype=getattr(module, dtype), device=like.device)


class KnownFramework(Framework):
    def __init__(self, module: ModuleType) -> None:
        self._module = module


class NumPy(KnownFramework):
    def export(self, array: AnyArray, writing: bool) -> object:
        if isinstance(array, self._module.ma.MaskedArray):
            raise BufferError("it is a masked array, and DLPack would drop the mask")
        # NumPy does not export the bfloat16 of ml_dtypes, so its bits go instead.
        return array.view("uint16") if array.dtype.name == "bfloat16" else array

    def empty(self, like: AnyArray, shape: tuple[int, ...], dtype: str) -> object:
        return self._module.empty(shape, dtype)


class PyTorch(KnownFramework):
    has_streams = True

    def stream(self, gpu: int) -> int:
        return int(self._module.cuda.current_stream(gpu).cuda_stream)

    def export(self, array: AnyArray, writing: bool) -> object:
        if array.requires_grad:
            raise BufferError("it requires a gradient, and Griffin has no backward pass. Detach it")
        if self._module.jit.is_tracing():
            raise BufferError("it is being traced, and torch.jit.trace cannot record Griffin")
        if array.is_neg():
            raise BufferError("it is a negated view. Call resolve_neg() on it")
        if writing and not array.is_inference():
            self._module.autograd.graph.increment_version(array)  # Autograd may have saved it.
        # Unlike __dlpack__, this takes a tensor that is not on the current GPU.
        return self._module.to_dlpack(array)

    def empty(self, like: AnyArray, shape: tuple[int, ...], dtype: str) -> object:
        return like.new_empty(shape, dtype=getattr(self._module, dtype))


class CuPy(KnownFramework):
    has_streams = True

    def stream(self, gpu: int) -> int:
        return int(self._module.cuda.get_current_stream(gpu).ptr)

    def export(self, array: AnyArray, writing: bool) -> object:
        return array.__dlpack__(stream=-1)  # It stays on its own stream.

    def empty(self, like: AnyArray, shape: tuple[int, ...], dtype: str) -> object:
        with like.device:
            return self._module.empty(shape, dtype)


class Jax(KnownFramework):
    def export(self, array: AnyArray, writing: bool) -> object:
        if writing:
            raise BufferError("JAX's arrays are immutable")
        if isinstance(array, self._module.core.Tracer):
            raise BufferError("it is being traced. Call Griffin outside jit, grad and vmap")
        on_gpu = array.__dlpack_device__()[0] in _DLPACK_GPUS
        return array.__dlpack__(stream=_DLPACK_DEFAULT_STREAM if on_gpu else None)

    def empty(self, like: AnyArray, shape: tuple[int, ...], dtype: str) -> object:
        array = self._module.numpy.zeros(shape, dtype, device=next(iter(like.devices())))
        return array if shape else array.copy()  # A scalar may be a constant that JAX shares.


_KNOWN = {"numpy": NumPy, "torch": PyTorch, "cupy": CuPy, "jax": Jax}


@functools.cache
def _framework_named(package: str) -> Framework:
    return _KNOWN[package](sys.modules[package])


@functools.cache
def framework_of(kind: type) -> Framework | None:
    """The framework of a type of array, or None if it is not one."""
    if not hasattr(kind, "__dlpack__"):
        return None
    for base in kind.__mro__:
        package = base.__module__.partition(".")[0].replace("jaxlib", "jax")
        if package in _KNOWN:
            return _framework_named(package)
    return Framework()
