"""Whether Griffin can stand in for PyTorch's own operators. These are asked at every call."""

import functools
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch._subclasses import FakeTensor
from torch.autograd import forward_ad
from torch.nn.modules import module as every_module

from .. import _native
from .._operators import constant

Module: TypeAlias = Any  # A torch.nn.Module, whose attributes depend on its class.

_TYPES = (torch.bfloat16, torch.float16, torch.float32)
_PLAIN = (torch.Tensor, torch.nn.Parameter, FakeTensor)
_devices = functools.cache(_native.devices)


@constant
def _has_gpu(index: int) -> bool:
    """Griffin may be built without CUDA, or find a GPU too old."""
    return f"cuda:{index}" in _devices()


def serves(x: Tensor, *others: Tensor | None) -> bool:
    """Whether they are plain tensors of one type and device, which need no derivative."""
    if (
        type(x) not in _PLAIN
        or x.dtype not in _TYPES
        or not (_has_gpu(x.device.index) if x.is_cuda else x.is_cpu)
        or torch._C._is_any_autocast_enabled()  # Its mix of types is PyTorch's to choose.
        or torch._C._are_functorch_transforms_active()
        or torch.jit.is_tracing()
        or forward_ad._current_level >= 0
    ):
        return False
    dtype, device, gradients = x.dtype, x.device, torch.is_grad_enabled()
    for each in (x, *others):
        if each is not None and (
            type(each) not in _PLAIN
            or each.dtype != dtype
            or each.device != device
            or each.layout != torch.strided
            or each.is_nested
            or (gradients and each.requires_grad)
        ):
            return False
    return True


def is_watched(module: Module) -> bool:
    """Whether anything would notice if the module were not called."""
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or every_module._global_forward_hooks
        or every_module._global_forward_pre_hooks
        or "forward" in module.__dict__
    )


def obstacle_in(parent: Module, name: str, *kinds: type) -> str | None:
    """Why Griffin cannot do a submodule's work, if it cannot. A subclass may do anything."""
    module = getattr(parent, name)
    if type(module) not in kinds:
        return f"its {name} is a {type(module).__module__}.{type(module).__name__}"
    return f"its {name} has a hook" if is_watched(module) else None
