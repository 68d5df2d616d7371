"""What DLPack leaves to each framework: its current stream, and how to make an array.

The native module calls these. No framework is imported here: whoever has an array has done that.
"""

import functools
import sys
from types import ModuleType

from ._types import AnyArray, Error

_DLPACK_GPUS = (2, 13)  # Device memory and managed memory.
_DLPACK_DEFAULT_STREAM = 1


def _capsule(array: AnyArray, **options: int) -> object:
    """A DLPack capsule of the array's own memory. Unless told not to, a producer may copy."""
    try:
        return array.__dlpack__(max_version=(1, 0), copy=False, **options)
    except TypeError:  # It is older than these keywords, and so than the leave to copy.
        return array.__dlpack__(**options)


class Framework:
    """Any producer of DLPack. Its arrays are made ready on CUDA's default stream."""

    # Whether it reads and frees arrays in the order of `stream`. If not, a call must wait.
    has_streams = False

    def stream(self, gpu: int) -> int:
        """The cudaStream_t on which its arrays on that GPU may be used."""
        return 0

    def export(self, array: AnyArray, writing: bool) -> object:
        """A DLPack capsule, or for reading perhaps an object that gives one."""
        if array.__dlpack_device__()[0] in _DLPACK_GPUS:
            export = _capsule if writing else type(array).__dlpack__
            return export(array, stream=_DLPACK_DEFAULT_STREAM)
        return _capsule(array) if writing else array

    def empty(self, like: AnyArray, shape: tuple[int, ...], dtype: str) -> object:
        """A new array on the device of `like`."""
        if not hasattr(like, "__array_namespace__"):
            raise Error(f"Griffin cannot make an array of type {type(like).__name__}: pass out=")
        module = like.__array_namespace__()
        return module.empty(shape, dtype=getattr(module, dtype), device=like.device)

    def export_new(self, array: AnyArray) -> object:
        """For writing, what `empty` has just made."""
        return self.export(array, writing=True)


class KnownFramework(Framework):
    def __init__(self, module: ModuleType) -> None:
        self._module = module


class NumPy(KnownFramework):
    def export(self, array: AnyArray, writing: bool) -> object:
        if isinstance(array, self._module.ma.MaskedArray):
            raise BufferError("it is a masked array, and DLPack would drop the mask")
        if array.dtype.name == "bfloat16":  # NumPy does not export this type of ml_dtypes.
            array = array.view("uint16")
        return _capsule(array) if writing else array

    def empty(self, like: AnyArray, shape: tuple[int, ...], dtype: str) -> object:
        return self._module.empty(shape, dtype)


class PyTorch(KnownFramework):
    """`to_dlpack` never copies, and unlike `__dlpack__` it takes a tensor on any GPU.

    But it hands out the storage's address plus the offset without asking what lies there.
    """

    has_streams = True

    def __init__(self, module: ModuleType) -> None:
        super().__init__(module)
        self._state = module._C  # PyTorch has no public way to ask what is active.
        self._pre_dispatch = module._C.DispatchKey.PreDispatch
        self._plain_dispatch = module.Tensor.__torch_dispatch__
        self._forward_ad = module.autograd.forward_ad

    def stream(self, gpu: int) -> int:
        return int(self._module.cuda.current_stream(gpu).cuda_stream)

    def export(self, array: AnyArray, writing: bool) -> object:
        compiler = self._module.compiler
        if compiler.is_dynamo_compiling():  # It would run the checks once, on a fake tensor.
            return compiler.disable(self.export)(array, writing)
        self._refuse_tracing()
        self._refuse_hidden_state(array)
        capsule = self._module.to_dlpack(array)  # It refuses sparse and meta tensors.
        self._refuse_missing_storage(array)
        if writing and not array.is_inference():
            self._module.autograd.graph.increment_version(array)  # Autograd may have saved it.
        return capsule

    def empty(self, like: AnyArray, shape: tuple[int, ...], dtype: str) -> object:
        return like.new_empty(shape, dtype=getattr(self._module, dtype))

    def export_new(self, array: AnyArray) -> object:
        return self._module.to_dlpack(array)

    def _refuse_tracing(self) -> None:
        """Whatever watches PyTorch's operators would see the result's allocation, and no more."""
        state = self._state
        if state._is_tracing():
            watcher = "torch.jit.trace"
        elif state._are_functorch_transforms_active():
            watcher = "a torch.func transform"
        elif state._len_torch_dispatch_stack() or state._dispatch_tls_is_dispatch_key_included(
            self._pre_dispatch
        ):
            watcher = "a dispatch mode, such as that of make_fx or torch.export"
        else:
            return
        raise BufferError(
            f"it is being traced by {watcher}, which cannot see into Griffin. "
            "Wrap the call in a torch.library.custom_op"
        )

    def _refuse_hidden_state(self, tensor: AnyArray) -> None:
        """There is more to these than their bytes."""
        kind = type(tensor)
        if kind.__torch_dispatch__ is not self._plain_dispatch:
            raise BufferError(f"it is a {kind.__name__}, whose storage need not hold its values")
        if tensor.requires_grad:
            raise BufferError("it requires a gradient, and Griffin has no backward pass. Detach it")
        forward_ad = self._forward_ad
        if forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None:
            raise BufferError("it has a tangent, and Griffin has no forward-mode AD. Detach it")
        if tensor.is_neg():
            raise BufferError("it is a negated view. Call resolve_neg() on it")

    @staticmethod
    def _refuse_missing_storage(tensor: AnyArray) -> None:
        elements = tensor.numel()
        if elements == 0:
            return
        if not tensor.is_contiguous():  # PyTorch has no negative strides.
            sides = zip(tensor.shape, tensor.stride(), strict=True)
            elements = 1 + sum((extent - 1) * stride for extent, stride in sides)
        start = tensor.storage_offset() * tensor.itemsize
        end = start + elements * tensor.itemsize
        # A storage may have a size and no memory, as that of a functional tensor does.
        held = tensor.untyped_storage().nbytes() if tensor.data_ptr() != start else 0
        if held < end:
            raise BufferError(f"its storage holds {held} bytes, but its elements take {end}")


class CuPy(KnownFramework):
    has_streams = True

    def stream(self, gpu: int) -> int:
        return int(self._module.cuda.get_current_stream(gpu).ptr)

    def export(self, array: AnyArray, writing: bool) -> object:
        # With -1, it stays on its own stream.
        return _capsule(array, stream=-1) if writing else array.__dlpack__(stream=-1)

    def empty(self, like: AnyArray, shape: tuple[int, ...], dtype: str) -> object:
        with like.device:
            return self._module.empty(shape, dtype)


class Jax(KnownFramework):
    def export(self, array: AnyArray, writing: bool) -> object:
        if writing:
            raise BufferError("JAX's arrays are immutable")
        return self.export_new(array)

    def empty(self, like: AnyArray, shape: tuple[int, ...], dtype: str) -> object:
        array = self._module.numpy.zeros(shape, dtype, device=next(iter(like.devices())))
        return array if shape else array.copy()  # A scalar may be a constant that JAX shares.

    def export_new(self, array: AnyArray) -> object:
        """Nobody else has seen it yet, so it may be written."""
        if isinstance(array, self._module.core.Tracer):
            raise BufferError("it is being traced. Call Griffin outside jit, grad and vmap")
        return super().export(array, writing=True)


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
