"""The norms and MLPs. Each class is mixed into one of transformers', whose attributes it reads."""

from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling
from torch.nn import Linear
from transformers import activations
from transformers.pytorch_utils import Conv1D

from .. import nn
from .._types import Passed
from .checks import Module, obstacle_in, serves

_ACTIVATIONS: dict[type, Any] = {
    activations.GELUActivation: "gelu",
    activations.GELUTanh: "gelu_tanh",
    activations.NewGELUActivation: "gelu_tanh",
    activations.SiLUActivation: "silu",
    torch.nn.ReLU: "relu",
    torch.nn.SiLU: "silu",
}
_SILUS = (activations.SiLUActivation, torch.nn.SiLU)


class Layer:
    operator: ClassVar[str]  # For the report.
    original: ClassVar[Any]  # The class that it is mixed into,
    known_forward: ClassVar[Any]  # and what that had then.

    def obstacle(self: Module) -> str | None:
        """What keeps Griffin from this module whatever its input. It need not be patched yet."""
        return None

    def fused(self: Module, x: Tensor) -> Tensor | None:
        """The result, or None to leave this input to the original."""

    def is_as_known(self: Module) -> bool:
        return self.original.forward is type(self).known_forward and self.obstacle() is None

    def forward(self: Module, *args: Passed, **kwargs: Passed) -> Passed:
        usual = len(args) == 1 and not kwargs and self.is_as_known()
        result = self.fused(args[0]) if usual else None
        return self.original.forward(self, *args, **kwargs) if result is None else result


def _serves_norm(x: Tensor, *parameters: Tensor | None) -> bool:
    """The compiler fuses a norm with the sum before it, which an operator would prevent."""
    return not is_dynamo_compiling() and serves(x, *parameters)


class RmsNorm(Layer):
    operator = "rms_norm"

    def fused(self: Module, x: Tensor) -> Tensor | None:
        weight = self.weight
        return nn.rms_norm(x, weight, self.variance_epsilon) if _serves_norm(x, weight) else None


class GemmaRmsNorm(Layer):
    operator = "rms_norm"

    def fused(self: Module, x: Tensor) -> Tensor | None:
        if not _serves_norm(x, self.weight):
            return None
        normed = nn.rms_norm(x, None, self.eps)
        return normed.addcmul_(normed, self.weight)  # In 16 bits, 1 + weight would be rounded.


class LayerNorm(Layer):
    operator = "layer_norm"

    def obstacle(self: Module) -> str | None:
        return None if len(self.normalized_shape) == 1 else "it spans several dimensions"

    def fused(self: Module, x: Tensor) -> Tensor | None:
        weight, bias = self.weight, self.bias
        return nn.layer_norm(x, weight, bias, self.eps) if _serves_norm(x, weight, bias) else None


def _obstacle_in_unbiased(parent: Module, *names: str) -> str | None:
    for name in names:
        if obstacle := obstacle_in(parent, name, Linear):
            return obstacle
        if getattr(parent, name).bias is not None:
            return f"its {name} has a bias"
    return None


class GatedMlp(Layer):
    operator = "gated MLP"

    def obstacle(self: Module) -> str | None:
        return _obstacle_in_unbiased(self, "gate_proj", "up_proj", "down_proj") or obstacle_in(
            self, "act_fn", *_SILUS, activations.GELUTanh
        )

    def fused(self: Module, x: Tensor) -> Tensor | None:
        gate, up, down = self.gate_proj.weight, self.up_proj.weight, self.down_proj.weight
        if not serves(x, gate, up, down):
            return None
        if type(self.act_fn) in _SILUS:
            return nn.swiglu_mlp(x, gate, up, down)
        return nn.linear(nn.gelu_tanh_mul(nn.linear(x, gate), nn.linear(x, up)), down)


class Phi3Mlp(Layer):
    operator = "gated MLP"

    def obstacle(self: Module) -> str | None:
        return _obstacle_in_unbiased(self, "gate_up_proj", "down_proj") or obstacle_in(
            self, "activation_fn", *_SILUS
        )

    def fused(self: Module, x: Tensor) -> Tensor | None:
        both, down = self.gate_up_proj.weight, self.down_proj.weight
        if not serves(x, both, down):
            return None
        gate, up = both.chunk(2)
        return nn.swiglu_mlp(x, gate, up, down)


class Gpt2Mlp(Layer):
    operator = "ffn"

    def obstacle(self: Module) -> str | None:
        return (
            obstacle_in(self, "c_fc", Conv1D)
            or obstacle_in(self, "act", *_ACTIVATIONS)
            or obstacle_in(self, "c_proj", Conv1D)
        )

    def fused(self: Module, x: Tensor) -> Tensor | None:
        w1, b1, w2, b2 = self.c_fc.weight, self.c_fc.bias, self.c_proj.weight, self.c_proj.bias
        if not serves(x, w1, b1, w2, b2):
            return None
        return self.dropout(nn.ffn(x, w1.T, b1, w2.T, b2, activation=_ACTIVATIONS[type(self.act)]))


class Intermediate(Layer):
    """The first half of BERT's MLP."""

    operator = "linear"

    def obstacle(self: Module) -> str | None:
        return obstacle_in(self, "dense", Linear) or obstacle_in(
            self, "intermediate_act_fn", *_ACTIVATIONS
        )

    def fused(self: Module, x: Tensor) -> Tensor | None:
        weight, bias = self.dense.weight, self.dense.bias
        if not serves(x, weight, bias):
            return None
        return nn.linear(x, weight, bias, activation=_ACTIVATIONS[type(self.intermediate_act_fn)])
