"""Griffin's operators in the models of transformers. `griffin.patch` imports this.

A module is patched by giving it a subclass of its own class, with another `forward`. So it keeps
its parameters, names and hooks, and can still be moved, copied and saved.
"""

import functools
import sys
from typing import Any

import torch
import transformers

from . import attention, layers, rope
from .checks import Module
from .layers import Layer

# Each family's package in transformers.models, and the start of its classes' names.
_LLAMAS = {
    "gemma3": "Gemma3",
    "llama": "Llama",
    "mistral": "Mistral",
    "phi3": "Phi3",
    "qwen2": "Qwen2",
    "qwen3": "Qwen3",
    "smollm3": "SmolLM3",
}
_BERTS = {"bert": "Bert", "roberta": "Roberta", "xlm_roberta": "XLMRoberta"}
_PACKAGES = {f"transformers.models.{p}.modeling_{p}" for p in (*_LLAMAS, *_BERTS, "gpt2")}

_LAYERS: dict[str, type[Layer]] = {
    **{f"{family}MLP": layers.GatedMlp for family in _LLAMAS.values()},
    **{f"{family}RMSNorm": layers.RmsNorm for family in _LLAMAS.values()},
    **{f"{family}RotaryEmbedding": rope.Rotary for family in _LLAMAS.values()},
    **{f"{family}Intermediate": layers.Intermediate for family in _BERTS.values()},
    "Gemma3RMSNorm": layers.GemmaRmsNorm,
    "GPT2MLP": layers.Gpt2Mlp,
    "Phi3MLP": layers.Phi3Mlp,
}


def patch_model(model: Module) -> tuple[dict[str, str], dict[str, str]]:
    """What it replaced and what it left. `model` may wrap the models of transformers."""
    replaced: dict[str, str] = {}
    left: dict[str, str] = {}

    def note(name: str, operator: str, obstacle: str | None) -> None:
        (left if obstacle else replaced)[name] = obstacle or operator

    for prefix, body in model.named_modules():
        if not _is_supported_body(body):
            continue
        obstacle_to_attention = attention.install(body.config)
        for name, module in body.named_modules(prefix=prefix):
            if layer := _layer_for(module):
                note(name, layer.operator, _install(layer, module))
            elif hasattr(module, "is_causal") and type(module).__module__ in _PACKAGES:
                note(name, "attention", obstacle_to_attention)
    if not replaced and not left:
        left[""] = f"{type(model).__name__} is of no family that Griffin supports"
    return replaced, left


def _is_supported_body(module: Module) -> bool:
    """The stack of layers, without a head. Its class may be a user's subclass."""
    return (
        isinstance(module, transformers.PreTrainedModel)
        and module.base_model is module
        and not module.config.sub_configs  # Its parts are models of their own.
        and any(kind.__module__ in _PACKAGES for kind in type(module).__mro__)
    )


def _unpatched_class(module: Module) -> type:
    return module.original if isinstance(module, Layer) else type(module)


def _layer_for(module: Module) -> type[Layer] | None:
    kind = _unpatched_class(module)
    if kind is torch.nn.LayerNorm:
        return layers.LayerNorm
    return _LAYERS.get(kind.__name__) if kind.__module__ in _PACKAGES else None


def _install(layer: type[Layer], module: Module) -> str | None:
    """Returns the obstacle, if there is one."""
    kind = _unpatched_class(module)
    if "forward" in vars(module) or vars(kind)["forward"].__module__ != kind.__module__:
        return "another library has replaced its forward"
    obstacle = layer.obstacle(module)
    if obstacle is None and not isinstance(module, Layer):
        module.__class__ = _patched_class(layer, kind)  # type: ignore[arg-type]
    return obstacle


@functools.cache
def _patched_class(layer: type, original: type) -> type:
    """It has the original's name, by which transformers finds some layers."""
    if layer is rope.Rotary:
        rope.install(sys.modules[original.__module__])

    def reduce(module: Module, protocol: int) -> tuple[Any, ...]:
        return _blank, (layer, original), module.__getstate__()

    forward = vars(original)["forward"]
    members = {"original": original, "known_forward": forward, "__reduce_ex__": reduce}
    return type(original.__name__, (layer, original), members)


def _blank(layer: type, original: type) -> object:
    """For pickle and deepcopy, which could not find the class by its name."""
    return object.__new__(_patched_class(layer, original))
