"""RoPE in two kernels, where transformers takes ten.

Its attention layers get tables of cosines and sines, but Griffin's kernel wants their angles. So a
patched rotary embedding attaches those to its table, and the family's `apply_rotary_pos_emb` is
wrapped to look for them. For any other table, as for an unpatched model's, it does as before.
"""

import functools
import sys
from types import ModuleType
from typing import NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_compiling

from .. import nn
from .._types import Passed
from .checks import Module, serves
from .layers import Layer


class _Angles(NamedTuple):
    positions: Tensor
    frequencies: Tensor
    scale: float
    sin: Tensor
    versions: tuple[int, int]  # Of the two tables, which a hook might change in place.


class Rotary(Layer):
    operator = "rope"

    def obstacle(self: Module) -> str | None:
        package = next(k for k in type(self).__mro__ if k.__module__.startswith("transformers."))
        rotate = sys.modules[package.__module__].apply_rotary_pos_emb
        if getattr(rotate, "__module__", None) != package.__module__:
            return "another library has replaced apply_rotary_pos_emb"
        return None

    def forward(
        self: Module, x: Tensor, position_ids: Tensor, *args: Passed, **kwargs: Passed
    ) -> Passed:
        tables = functools.partial(self.original.forward, self, x, position_ids, *args, **kwargs)
        if (
            is_compiling()  # The compiler fuses the ten.
            or not (serves(x) and self.is_as_known())
            or position_ids.dtype not in (torch.int32, torch.int64)
        ):
            return tables()
        with torch.inference_mode(False):  # Or they would have no versions.
            cos, sin = tables()
        # Gemma has a set for each type of layer. A dynamic RoPE has just updated its own.
        prefix = "".join(f"{layer_type}_" for layer_type in (*args, *kwargs.values()))
        cos.griffin_angles = _Angles(
            position_ids.to(x.device, copy=True),
            getattr(self, f"{prefix}inv_freq").to(x.device, torch.float32, copy=True),
            getattr(self, f"{prefix}attention_scaling"),
            sin,
            (cos._version, sin._version),
        )
        return cos, sin


def install(package: ModuleType) -> None:
    original = package.apply_rotary_pos_emb

    @functools.wraps(original)
    def apply_rotary_pos_emb(
        q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, *args: Passed, **kwargs: Passed
    ) -> Passed:
        angles = None if is_compiling() else getattr(cos, "griffin_angles", None)
        if (
            angles is None
            or args
            or kwargs
            or angles.sin is not sin
            or angles.versions != (cos._version, sin._version)
            or not serves(q, k, cos, sin)
        ):
            return original(q, k, cos, sin, *args, **kwargs)
        positions, scale = angles.positions.expand(q.shape[0], q.shape[2]), angles.scale
        return tuple(
            nn.rope(x, positions, angles.frequencies, scale=scale, out=torch.empty_like(x))
            for x in (q, k)
        )

    vars(package)["apply_rotary_pos_emb"] = apply_rotary_pos_emb
