"""torch.ops.griffin. This module is imported as soon as both Griffin and PyTorch have been.

NAME returns a new tensor. NAME_into returns nothing, as functionalisation needs, and alone takes
the optional outputs, so that NAME is pure. Its `out` is called `into`, since torch.compile refuses
a keyword `out` that is not contiguous.
"""

import functools
from typing import Any

import numpy as np
import torch
from numpy.ma import MaskedArray
from torch._C import _is_any_autocast_enabled
from torch.compiler import is_dynamo_compiling

from . import _native
from ._frameworks import PyTorch
from ._operators import OPERATORS, Arguments, Operator, packed_weight
from ._types import Error, ErrorCode, Passed

_SCHEMA_TYPES = {bool: "bool", int: "SymInt", float: "float", str: "str"}
_CAST_TYPES = (torch.float32, torch.float16, torch.bfloat16)
_NEVER_CAST = ("frequencies", "mask")  # float32 suits them beside any type.
_CACHES = ("k_cache", "v_cache")  # Too large to cast.

_library = torch.library.Library("griffin", "DEF")
_framework = PyTorch(torch)


def intercepts() -> bool:
    """Whether a call must become an operator's, though its tensors would not show it."""
    return bool(is_dynamo_compiling() or _is_any_autocast_enabled())


def takes(operator: Operator, arguments: Arguments) -> bool:
    """A tensor leads, and every other operand is one, or is only read and can stand for one."""
    for name in operator.names:
        value = arguments[name]
        if name in operator.options or isinstance(value, torch.Tensor):
            continue
        if value is None and name in operator.optional:
            continue
        if name == operator.names[0] or name in operator.writes:
            return False
        is_packed = name in operator.weights and isinstance(value, _native.PackedWeight)
        if not is_packed and (not isinstance(value, np.ndarray) or isinstance(value, MaskedArray)):
            return False
    return True


def call(operator: Operator, arguments: Arguments) -> torch.Tensor | None:
    """torch.compile traces this."""
    if is_dynamo_compiling() and (obstacle := _obstacle_to_compiling(operator, arguments)):
        torch._dynamo.graph_break(msg=obstacle)  # Or the error would be the compiler's own.
        return torch.compiler.disable(operator.function)(**arguments)
    given: Arguments = {}
    for name, value in arguments.items():
        if isinstance(value, _native.PackedWeight):
            given |= {name: None, f"packed_{name}": value._key}  # type: ignore[attr-defined]
        elif name in operator.options or isinstance(value, torch.Tensor):
            given[name] = value
        elif value is not None:
            given[name] = torch.from_numpy(value)
        elif name not in operator.defaults:
            given[name] = None
    outputs = [given[name] for name in operator.outputs if name in given]
    if not outputs:
        return getattr(torch.ops.griffin, operator.name).default(**given)
    out = given.pop("out", None)
    if out is None:
        out = outputs[0].new_empty(operator.result(arguments)[0])
    getattr(torch.ops.griffin, f"{operator.name}_into").default(**given, into=out)
    return out


def specialized(value: Passed) -> Passed:
    """Under torch.compile, the number that a symbol stands for."""
    if is_dynamo_compiling() and isinstance(value, (int, float)):
        return torch.fx.experimental.symbolic_shapes.guard_scalar(value)
    return value


def _obstacle_to_compiling(operator: Operator, arguments: Arguments) -> str | None:
    for name in operator.options:
        if isinstance(arguments[name], (np.ndarray, torch.Tensor)):  # As it sees NumPy's scalars.
            return f"{operator.name}: {name} must be a Python number to be part of a graph"
    return _refusal(operator, arguments)


def _refusal(operator: Operator, arguments: Arguments) -> str | None:
    """The error, if the result would need a derivative."""
    if _framework.differentiates():
        for name, value in arguments.items():
            if isinstance(value, torch.Tensor) and (why := _framework.derivative_of(value)):
                return f"{operator.name}: {name} cannot be used: {why}"
    return None


class _Definition:
    """Defines NAME or NAME_into. Its methods are the kernels, called by the schema."""

    def __init__(self, operator: Operator, with_out: bool) -> None:
        self._operator = operator
        self._returns = "out" in operator.names and not with_out
        hidden = ("out",) if with_out else operator.outputs
        self._names = [name for name in operator.names if name not in hidden]
        parameters = [self._declare(name) for name in self._names]
        parameters += [f"str? packed_{name}=None" for name in operator.weights]
        self._names += [f"packed_{name}" for name in operator.weights]
        if with_out:
            parameters += ["*", "Tensor(into!) into"]

        name = operator.name + ("_into" if with_out else "")
        schema = f"{name}({', '.join(parameters)}) -> {'Tensor' if self._returns else '()'}"
        _library.define(schema, tags=torch.Tag.pt2_compliant_tag)
        self._overload = getattr(torch.ops.griffin, name).default
        _library.impl(name, self._run, "CompositeExplicitAutograd")
        _library.impl(name, self._autograd, "Autograd")
        if operator.autocast != "off":
            _library.impl(name, functools.partial(self._autocast, "cpu"), "AutocastCPU")
            _library.impl(name, functools.partial(self._autocast, "cuda"), "AutocastCUDA")
        torch.library.register_fake(self._overload, self._fake, lib=_library)

    def _declare(self, name: str) -> str:
        operator = self._operator
        if name in operator.options:
            kind = _SCHEMA_TYPES[operator.options[name]]
        else:
            kind = f"Tensor({name}!)" if name in operator.writes else "Tensor"
        optional = "?" if name in operator.optional + operator.weights else ""
        default = f"={operator.defaults[name]!r}" if name in operator.defaults else ""
        return f"{kind}{optional} {name}{default}"

    def _named(self, args: tuple[Any, ...], kwargs: Arguments) -> Arguments:
        """The dispatcher leaves out the last arguments if they have their defaults."""
        return dict(zip(self._names, args, strict=False)) | kwargs

    def _unpacked(self, args: tuple[Any, ...], kwargs: Arguments) -> Arguments:
        """As the function takes them."""
        arguments = self._named(args, kwargs)
        if "into" in arguments:
            arguments["out"] = arguments.pop("into")
        for name in self._operator.weights:
            if (key := arguments.pop(f"packed_{name}", None)) is not None:
                arguments[name] = packed_weight(self._operator.name, name, key)
        return arguments

    def _run(self, *args: Passed, **kwargs: Passed) -> torch.Tensor | None:
        function, arguments = self._operator.function, self._unpacked(args, kwargs)
        try:
            result = function(**arguments)
        except Error as error:  # A call that refuses its arguments has written nothing.
            refused = error.code == ErrorCode.INVALID_ARGUMENT
            if not (refused and (copies := self._copies_of_aliases(arguments))):
                raise
            result = function(**arguments | copies)
        return result if self._returns else None

    def _copies_of_aliases(self, arguments: Arguments) -> Arguments:
        """Inductor drops a `clone`, and may then put an output in the memory of an input."""
        tensors = {n: each for n, each in arguments.items() if isinstance(each, torch.Tensor)}
        written = [tensors.pop(name) for name in self._operator.writes if name in tensors]
        return {
            name: tensor.clone()
            for name, tensor in tensors.items()
            if any(torch._C._is_alias_of(tensor, each) for each in written)
        }

    def _fake(self, *args: Passed, **kwargs: Passed) -> torch.Tensor | None:
        """It also gets a call with one meta tensor among real ones, which must not pass."""
        operator, lead = self._operator, args[0]
        arguments = operator.defaults | self._unpacked(args, kwargs)
        for name, value in arguments.items():
            if isinstance(value, torch.Tensor) and value.device != lead.device:
                raise Error(
                    f"{operator.name}: {name} is on {value.device}, "
                    f"but {operator.names[0]} is on {lead.device}"
                )
        if not self._returns:
            return None
        shape, dtype = operator.result(arguments)
        return lead.new_empty(shape, dtype=getattr(torch, dtype))

    def _autograd(self, *args: Passed, **kwargs: Passed) -> torch.Tensor | None:
        if refusal := _refusal(self._operator, self._named(args, kwargs)):
            raise Error(refusal)
        with torch._C._AutoDispatchBelowAutograd():
            return self._overload(*args, **kwargs)

    def _autocast(self, device: str, *args: Passed, **kwargs: Passed) -> torch.Tensor | None:
        """The operands take the type of any that cannot be cast, or else the operator's choice."""
        operator, arguments = self._operator, self._named(args, kwargs)
        fixed, free = [], {}
        for name, value in self._unpacked(args, kwargs).items():
            if isinstance(value, _native.PackedWeight):
                fixed.append(getattr(torch, value.dtype))
            elif isinstance(value, torch.Tensor) and value.dtype in _CAST_TYPES:
                if name in operator.writes or name in _CACHES:
                    fixed.insert(0, value.dtype)
                elif name not in _NEVER_CAST:
                    free[name] = value
        if fixed:
            dtype = fixed[0]
        elif operator.autocast == "lower" or not free:
            dtype = torch.get_autocast_dtype(device)
        else:
            dtype = functools.reduce(torch.promote_types, (each.dtype for each in free.values()))
        with torch.autocast(device, enabled=False):
            return self._overload(**arguments | {n: value.to(dtype) for n, value in free.items()})


for _operator in OPERATORS:
    _Definition(_operator, with_out=False)
    if "out" in _operator.names:
        _Definition(_operator, with_out=True)
_native.use_pytorch(torch, _framework.mode, _framework.mark_written)
