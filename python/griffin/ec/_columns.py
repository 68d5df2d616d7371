"""Turns what a data frame holds into what the native module reads: an array, a list or Arrow."""

import sys
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

from .._types import Array


class ArrowArray(Protocol):
    def __arrow_c_array__(self) -> object: ...


class ArrowStream(Protocol):
    """Such as a chunked array, or a Series of pandas or Polars."""

    def __arrow_c_stream__(self) -> object: ...


Value: TypeAlias = bytes | bytearray | memoryview | str
_Column: TypeAlias = Array | ArrowArray | ArrowStream
Values: TypeAlias = _Column | Sequence[Value | None] | Value
Scalars: TypeAlias = _Column | Sequence[int | Value | None] | Value | int
Integers: TypeAlias = _Column | Sequence[int | None] | int


def _pandas_array(operand: Any) -> Any:  # noqa: ANN401
    """What a Series or an Index holds, or else None."""
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(operand, pandas.Series | pandas.Index):
        return operand.array
    if pandas is not None and isinstance(operand, pandas.api.extensions.ExtensionArray):
        return operand
    return None


def values(operand: Any) -> object:  # noqa: ANN401
    """Bytes are never copied here, since they may be secret."""
    import numpy as np  # Importing griffin loads no framework.

    if type(operand) is not np.ndarray:
        if isinstance(operand, np.void):
            return values(np.asarray(operand))
        held = _pandas_array(operand)
        if held is None:
            return operand
        if isinstance(held, sys.modules["pandas"].arrays.ArrowExtensionArray):
            return held.__arrow_array__()
        operand = np.asarray(held)
        if operand.dtype.kind not in "SV":
            return held.tolist()
    kind = operand.dtype.kind
    if kind in "SV" and operand.dtype.names is None:
        # Taking out an element of S32 would drop its trailing zeros.
        return operand[..., np.newaxis].view(np.uint8)
    return operand.tolist() if kind in "OUT" and operand.ndim <= 1 else operand


def integers(operand: Any) -> object:  # noqa: ANN401
    """Those of the host become int64, or a list if some are null."""
    import numpy as np

    if isinstance(operand, range) and max(abs(operand.start), abs(operand.stop)) < 2**62:
        return np.arange(operand.start, operand.stop, operand.step, dtype=np.int64)
    if type(operand) is not np.ndarray:
        is_arrow = hasattr(operand, "__arrow_c_array__") or hasattr(operand, "__arrow_c_stream__")
        if not is_arrow and _pandas_array(operand) is None:
            return operand
        operand = np.asarray(operand)
    if operand.dtype.kind == "f" and np.isnan(operand).any():  # It is how nulls come out.
        return [int(x) if x.is_integer() else x for x in operand.tolist()]
    if operand.dtype.kind in "iu":
        return np.asarray(operand, np.int64, order="C")
    return operand.tolist() if operand.dtype.kind == "O" else operand
