"""The operators inside JAX's transformations.

An operator is lowered to a call through XLA's FFI, whose handler is JAX's `buffer_callback`. That
lends XLA's own buffers and stream to the ordinary function, so nothing is copied, a GPU is not
waited for, and Griffin is built without JAX's headers.
"""

import dataclasses
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np

from . import _native
from ._frameworks import XlaBuffers
from ._operators import Arguments, Operator
from ._options import flag, integer, real, wrong_type
from ._types import AnyArray, Error

# Any failed call imports this module, so that much must work with an older JAX.
_REFERENCE: Any = getattr(jax, "Ref", ())
_CHECKS: dict[type, Any] = {bool: flag, int: integer, float: real, str: lambda _, text: str(text)}


def takes(operator: Operator, arguments: Arguments, traced: bool) -> bool:
    """Inside `jit`, a call is `traced` even if all its operands are constants."""
    if traced and isinstance(arguments[operator.names[0]], jax.Array):
        return True
    return any(isinstance(value, (jax.core.Tracer, _REFERENCE)) for value in arguments.values())


def call(operator: Operator, arguments: Arguments) -> AnyArray:
    constants: Arguments = {}
    operands: Arguments = {}
    for name, value in arguments.items():
        if value is None and name in operator.optional:
            constants[name] = None
        elif name in operator.options:
            if isinstance(value, jax.core.Tracer):
                raise Error(f"{operator.name}: {name} is traced, but must be a static value")
            constants[name] = _CHECKS[operator.options[name]](name, value)
        elif name in operator.weights and isinstance(value, _native.PackedWeight):
            constants[name] = value
        elif isinstance(value, _REFERENCE):
            operands[name] = value[...]
        elif name in operator.writes:
            raise Error(
                f"{operator.name}: {name} cannot be used: JAX's arrays are immutable. "
                "Pass a reference, from jax.new_ref"
            )
        elif isinstance(value, jax.Array) or hasattr(value, "__dlpack__"):
            operands[name] = _as_jax(f"{operator.name}: {name}", value)
        else:
            raise wrong_type(f"{operator.name}: {name}", value, "an array")

    results = _Call(operator, tuple(operands), tuple(constants.items())).trace(*operands.values())
    for name in operands.keys() & operator.writes:
        arguments[name][...] = results[name]
    return arguments["out"] if "out" in operands else results.get("out")


def _as_jax(name: str, value: AnyArray) -> AnyArray:
    """JAX would silently drop the high half of an integer, such as a seed."""
    if isinstance(value, np.ndarray) and value.dtype == np.int64:
        narrowed = value.astype(jax.dtypes.canonicalize_dtype(value.dtype))
        if (narrowed != value).any():
            raise Error(f"{name} does not fit in JAX's int32. Turn on jax_enable_x64")
    return jax.numpy.asarray(value)


@dataclasses.dataclass(frozen=True)
class _Call:
    """An operator with all but its arrays. Equal ones share what JAX has compiled."""

    operator: Operator
    operands: tuple[str, ...]
    constants: tuple[tuple[str, Any], ...]

    def __call__(self, context: object, results: Arguments, *buffers: AnyArray) -> None:
        """What XLA runs."""
        XlaBuffers.running.context = context
        self.operator.function(**self._arguments(buffers) | results)

    def trace(self, *arrays: AnyArray) -> Arguments:
        """The new value of everything that it writes."""
        batchable = jax.custom_batching.custom_vmap(self._lower)
        batchable.def_vmap(self._map)
        guarded = jax.custom_jvp(batchable)
        guarded.defjvp(self._refuse_derivative)
        results: Arguments = guarded(*arrays)
        return results

    def _arguments(self, arrays: Iterable[AnyArray]) -> Arguments:
        return dict(self.constants) | dict(zip(self.operands, arrays, strict=True))

    def _lower(self, *arrays: AnyArray) -> Arguments:
        from jax.experimental.buffer_callback import buffer_callback

        operator, arguments = self.operator, self._arguments(arrays)
        results = {name: arguments[name] for name in self.operands if name in operator.writes}
        written = list(results)
        if "out" in operator.names and "out" not in results:
            results["out"] = jax.ShapeDtypeStruct(*operator.result(arguments))
        flattened = sorted(results)  # JAX's order for a dict.
        aliases = {self.operands.index(name): flattened.index(name) for name in written}
        return dict(buffer_callback(self, results, input_output_aliases=aliases)(*arrays))

    def _map(self, size: int, mapped: list[bool], *arrays: AnyArray) -> tuple[Arguments, Arguments]:
        """The rule for `vmap`, whose axis comes first in the arrays that are `mapped`."""
        pairs = list(zip(arrays, mapped, strict=True))
        shapes = [each.shape[is_mapped:] for each, is_mapped in pairs]
        if self._is_one_batch(mapped, shapes):
            results = self._as_one_batch(size, arrays, shapes)
        else:
            results = jax.lax.map(
                lambda rows: self.trace(*(rows.get(place, a) for place, a in enumerate(arrays))),
                {place: a for place, (a, is_mapped) in enumerate(pairs) if is_mapped},
            )
        return results, dict.fromkeys(results, True)

    def _is_one_batch(self, mapped: list[bool], shapes: list[tuple[int, ...]]) -> bool:
        operator = self.operator
        for name, is_mapped in zip(self.operands, mapped, strict=True):
            if name not in operator.batched and (is_mapped or name in operator.writes):
                return False
        operands = self._arguments(SimpleNamespace(shape=shape) for shape in shapes)
        if operator.batches_if is None:
            return bool(operands[operator.names[0]].shape)
        return operator.batches_if(SimpleNamespace(**operands))

    def _as_one_batch(
        self, size: int, arrays: Iterable[AnyArray], shapes: list[tuple[int, ...]]
    ) -> Arguments:
        """The mapped axis joins the first dimension, unless the operator takes only a vector."""
        lead = shapes[self.operands.index(self.operator.names[0])]
        joins = len(lead) > 1

        def batch(name: str, array: AnyArray, shape: tuple[int, ...]) -> AnyArray:
            if name not in self.operator.batched:
                return array
            whole = jax.numpy.broadcast_to(array, (size, *shape))
            return whole.reshape(size * shape[0], *shape[1:]) if joins and shape else whole

        results = self.trace(*map(batch, self.operands, arrays, shapes))
        if not joins:
            return results
        return {name: a.reshape(size, lead[0], *a.shape[1:]) for name, a in results.items()}

    def _refuse_derivative(self, primals: object, tangents: object) -> None:
        raise Error(
            f"{self.operator.name}: Griffin has no derivatives. "
            "Pass its operands through jax.lax.stop_gradient"
        )
