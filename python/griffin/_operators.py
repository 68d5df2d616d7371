"""One description of each operator of griffin.nn, from which PyTorch and JAX get theirs.

A call goes straight to the library. Only when a framework traces it, or under autocast, does it
become one of that framework's operators, which in the end makes the same call.
"""

import dataclasses
import functools
import importlib
import inspect
import os
import sys
import typing
import weakref
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any, Literal, ParamSpec, TypeAlias, TypeVar

from . import _native
from ._frameworks import Traced
from ._shapes import Shape
from ._types import Array, ArrayT, Error, Passed

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

Arguments: TypeAlias = dict[str, Any]  # By name.
Autocast: TypeAlias = Literal["lower", "widest", "off"]


@dataclasses.dataclass(frozen=True, eq=False)
class Operator:
    """`operator` explains the fields that it takes. The others come from the signature."""

    function: Callable[..., Any]
    shape: Callable[[Any], Shape] | None
    dtype: str | None
    writes: tuple[str, ...]
    autocast: Autocast
    batched: tuple[str, ...]
    batches_if: Callable[[Any], bool] | None

    name: str
    names: tuple[str, ...]  # Of all its parameters. The first is the lead operand.
    positional: int  # How many of them need no keyword.
    defaults: Arguments
    options: dict[str, type]  # Every other parameter is an operand.
    optional: tuple[str, ...]  # These may be None,
    weights: tuple[str, ...]  # and these a PackedWeight.

    @property
    def outputs(self) -> list[str]:
        """What it writes only if that is given."""
        return [name for name in self.writes if name in self.optional]

    def bind(self, args: tuple[Any, ...], kwargs: Arguments) -> Arguments | None:
        """None if they do not fit. `Signature.bind` would be slow for torch.compile to trace."""
        given = dict(zip(self.names[: self.positional], args, strict=False)) | kwargs
        arguments = self.defaults | given
        fits = len(given) == len(args) + len(kwargs) and set(arguments) == set(self.names)
        return arguments if fits else None

    def result(self, arguments: Arguments) -> tuple[Shape, str]:
        """The result's shape, and the name of its type."""
        lead = arguments[self.names[0]]
        shape = self.shape(SimpleNamespace(**arguments)) if self.shape else lead.shape
        if self.dtype is not None and self.dtype not in arguments:
            return shape, self.dtype
        like = lead if self.dtype is None else arguments[self.dtype]
        return shape, str(like.dtype).removeprefix("torch.")


OPERATORS: list[Operator] = []

# A traced graph can hold only arrays and constants, so it names a PackedWeight by a key.
_packed_weights: weakref.WeakValueDictionary[str, _native.PackedWeight] = (
    weakref.WeakValueDictionary()
)

_pytorch: ModuleType | None = None


def new_key(weight: _native.PackedWeight) -> str:
    """It is random, so that a saved graph cannot take another process's weight for its own."""
    key = os.urandom(12).hex()
    _packed_weights[key] = weight
    return key


def packed_weight(operation: str, name: str, key: str) -> _native.PackedWeight:
    weight = _packed_weights.get(key)
    if weight is None:
        raise Error(
            f"{operation}: {name} is a PackedWeight that was freed, or is in another process. "
            "A graph does not hold its PackedWeights: keep them, or trace it with tensors"
        )
    return weight


def use_pytorch() -> None:
    """For when PyTorch has been imported, and every operator described."""
    global _pytorch
    library = getattr(importlib.import_module("torch"), "library", None)
    if hasattr(library, "register_fake"):  # Importing an older PyTorch must not fail.
        _pytorch = importlib.import_module("._torch", __package__)


def constant(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """torch.compile calls it while tracing, as after `assume_constant_result`."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]

    def entry(*args: Passed) -> _Result:
        return function(*(args if _pytorch is None else map(_pytorch.specialized, args)))

    return entry


def operator(
    *,
    shape: Callable[[Any], Shape] | None = None,
    dtype: str | None = None,
    writes: str = "",
    autocast: Autocast = "widest",
    batched: str = "",
    batches_if: Callable[[Any], bool] | None = None,
) -> Callable[[Callable[_Parameters, _Result]], Callable[_Parameters, _Result]]:
    """Makes a function an operator. Its annotations tell operands from options.

    shape: The result's, from the arguments as attributes. The default is the first operand's.
    dtype: The result's, or the operand that has it. The default is the first operand.
    writes: The operands that it writes, besides `out`.
    autocast: Whether its operands take autocast's type, the widest of their own, or stay.
    batched: The operands whose first dimension is the result's, and whose rows are independent.
        `jax.vmap` over these alone is one call, and over any other a loop.
    batches_if: When that holds. The default is whenever the first operand has a dimension.
    """

    def decorate(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        parameters = inspect.signature(function).parameters.values()
        kinds = {each.name: _alternatives(each.annotation) for each in parameters}
        described = Operator(
            function,
            shape,
            dtype,
            tuple(name for name in (*writes.split(), "out") if name in kinds),
            autocast,
            tuple(batched.split()),
            batches_if,
            name=function.__name__,
            names=tuple(kinds),
            positional=sum(each.kind != each.KEYWORD_ONLY for each in parameters),
            defaults={p.name: p.default for p in parameters if p.default is not p.empty},
            options={name: k[0] for name, k in kinds.items() if k[0] not in (Array, ArrayT)},
            optional=tuple(name for name, k in kinds.items() if type(None) in k),
            weights=tuple(name for name, k in kinds.items() if any(map(_is_packed, k))),
        )
        OPERATORS.append(described)
        return functools.wraps(function)(_entry_of(described))

    return decorate


def _alternatives(annotation: object) -> list[Any]:
    if typing.get_origin(annotation) is Literal:
        return [str]
    parts = typing.get_args(annotation)
    return [kind for part in parts for kind in _alternatives(part)] if parts else [annotation]


def _is_packed(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, _native.PackedWeight)


def _entry_of(described: Operator) -> Callable[..., Any]:
    function = described.function

    def entry(*args: Passed, **kwargs: Passed) -> Passed:
        if _pytorch is not None and _pytorch.intercepts():
            arguments = described.bind(args, kwargs)
            if arguments is not None and _pytorch.takes(described, arguments):
                return _pytorch.call(described, arguments)
        try:
            return function(*args, **kwargs)
        except (Error, TypeError) as error:  # Looking for a tracer first would slow every call.
            arguments = described.bind(args, kwargs)
            framework = arguments and _tracing_framework(described, arguments, error)
            if not framework:
                raise
        return framework.call(described, arguments)

    # torch.compile limits how often it compiles one code object.
    entry.__code__ = entry.__code__.replace(co_name=described.name)
    return entry


def _tracing_framework(
    described: Operator, arguments: Arguments, error: Exception
) -> ModuleType | None:
    traced = isinstance(error.__cause__, Traced)
    if traced and _pytorch is not None and _pytorch.takes(described, arguments):
        return _pytorch
    if sys.modules.get("jax") is not None:
        jax = importlib.import_module("._jax", __package__)
        if jax.takes(described, arguments, traced):
            return jax
    return None
