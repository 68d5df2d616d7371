"""What DLPack leaves to each framework: its current stream, and how to make an array.

The native module calls these. No framework is imported here: whoever has an array has done that.
"""

import functools
import sys
import threading
from contextlib import nullcontext
from types import ModuleType

from ._types import AnyArray, Error

_DLPACK_GPUS = (2, 13)  # Device memory and managed memory.
_DLPACK_DEFAULT_STREAM = 1


class Traced(BufferError):  # noqa: N818
    """The framework must see the call as one of its own operators."""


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
        self._is_compiling = module.compiler.is_dynamo_compiling

    def stream(self, gpu: int) -> int:
        return int(self._module.cuda.current_stream(gpu).cuda_stream)

    def export(self, array: AnyArray, writing: bool) -> object:
        if self._is_compiling():  # It would run the checks once, on a fake tensor.
            return self._module.compiler.disable(self.export)(array, writing)
        if watcher := self._watcher():
            raise Traced(
                f"it is being traced by {watcher}, which sees only the operators of griffin.nn, "
                "on tensors. Wrap any other call in a torch.library.custom_op"
            )
        self._refuse_hidden_state(array)
        capsule = self._module.to_dlpack(array)  # It refuses sparse and meta tensors.
        self._refuse_missing_storage(array)
        if writing:
            self.mark_written(array)
        return capsule

    def empty(self, like: AnyArray, shape: tuple[int, ...], dtype: str) -> object:
        return like.new_empty(shape, dtype=getattr(self._module, dtype))

    def export_new(self, array: AnyArray) -> object:
        return self._module.to_dlpack(array)

    def mode(self) -> int:
        """For the bindings: 0 if every tensor must go to `export`, or else 2 with gradients on."""
        if self._is_compiling() or self._forward_ad._current_level >= 0 or self._watcher():
            return 0
        return 2 if self._state.is_grad_enabled() else 1

    def mark_written(self, tensor: AnyArray) -> None:
        """Autograd may have saved it."""
        if not tensor.is_inference():
            self._module.autograd.graph.increment_version(tensor)

    def differentiates(self) -> bool:
        return bool(self._state.is_grad_enabled() or self._forward_ad._current_level >= 0)

    def derivative_of(self, tensor: AnyArray) -> str | None:
        """Why a result computed from it would need one, if it would."""
        if tensor.requires_grad and self._state.is_grad_enabled():
            return (
                "it requires a gradient, and Griffin has no backward pass. "
                "Detach it, or use torch.no_grad()"
            )
        forward_ad = self._forward_ad
        if forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None:
            return "it has a tangent, and Griffin has no forward-mode AD. Detach it"
        return None

    def _watcher(self) -> str | None:
        """Whatever watches PyTorch's operators would see the result's allocation, and no more."""
        state = self._state
        if state._is_tracing():
            return "torch.jit.trace"
        if state._are_functorch_transforms_active():
            return "a torch.func transform"
        if state._len_torch_dispatch_stack() or state._dispatch_tls_is_dispatch_key_included(
            self._pre_dispatch
        ):
            return "a dispatch mode, such as that of make_fx or torch.export"
        return None

    def _refuse_hidden_state(self, tensor: AnyArray) -> None:
        """There is more to these than their bytes."""
        kind = type(tensor)
        if kind.__torch_dispatch__ is not self._plain_dispatch:
            raise BufferError(f"it is a {kind.__name__}, whose storage need not hold its values")
        if why := self.derivative_of(tensor):
            raise BufferError(why)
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
            raise BufferError("JAX's arrays are immutable. Pass a reference, from jax.new_ref")
        return self.export_new(array)

    def empty(self, like: AnyArray, shape: tuple[int, ...], dtype: str) -> object:
        # By default JAX would make it int32.
        with self._module.enable_x64(True) if dtype == "int64" else nullcontext():
            array = self._module.numpy.zeros(shape, dtype, device=next(iter(like.devices())))
            return array if shape else array.copy()  # A scalar may be a constant that JAX shares.

    def export_new(self, array: AnyArray) -> object:
        """Nobody else has seen it yet, so it may be written."""
        if isinstance(array, self._module.core.Tracer):
            raise Traced("it is being traced, and JAX sees only the operators of griffin.nn")
        return super().export(array, writing=True)


class XlaBuffers(Framework):
    """What XLA lends to an operator inside a compiled computation."""

    has_streams = True
    running = threading.local()  # Its `context` is that of the thread's operator.

    def stream(self, gpu: int) -> int:
        return int(self.running.context.stream)

    def export(self, array: AnyArray, writing: bool) -> object:
        return array.__dlpack__()


_XLA_BUFFERS = XlaBuffers()
_KNOWN = {"numpy": NumPy, "torch": PyTorch, "cupy": CuPy, "jax": Jax}


@functools.cache
def _framework_named(package: str) -> Framework:
    return _KNOWN[package](sys.modules[package])


@functools.cache
def framework_of(kind: type) -> Framework | None:
    """The framework of a type of array, or None if it is not one."""
    if not hasattr(kind, "__dlpack__"):
        return None
    if (kind.__module__, kind.__name__) == ("jax.experimental.buffer_callback", "Buffer"):
        return _XLA_BUFFERS
    packages = {base.__module__.partition(".")[0].replace("jaxlib", "jax") for base in kind.__mro__}
    for package in _KNOWN:  # NumPy comes first, since JAX has a subclass of its arrays.
        if package in packages:
            return _framework_named(package)
    return Framework()
