"""Batch arithmetic on secp256k1.

By default no branch and no memory address depends on a scalar that is given as bytes or in an
array. Python's own arithmetic on ints makes no such promise.

An operand is a uint8 array with one big-endian value a row, or a list of bytes; scalars may also be
ints. Results are an array of the first array's kind, or else NumPy's. The options are:

format: of the results, which have 33, 65 or 32 bytes a row.
device: what computes on host operands, such as "cuda", "auto" or "cuda:0,cpu". By default it is
    the table's, or else the CPU. Operands on a GPU are computed there.
table: a KeyTable, kept between variable-time calls.
constant_time: False selects faster kernels, whose time and memory addresses depend on the scalars.
    Whoever shares the machine may recover the scalars from that, so use it only for public ones.
verify: which results on the host libsecp256k1 computes again.
return_mask: an invalid row raises ValueError with its index, unless this is set. Then its result is
    all zeros, and the call returns (results, valid), with one boolean a row.
out: receives the results.
"""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from . import _native
from ._options import integer, wrong_type
from ._types import AnyArray, Array, Error

__all__ = ["KeyTable", "multiply", "public_keys", "tweak_add"]

_Bytes: TypeAlias = bytes | bytearray | memoryview
_Points: TypeAlias = Array | Sequence[_Bytes] | _Bytes
_Scalars: TypeAlias = Array | Sequence[int | _Bytes]
_Format: TypeAlias = Literal["compressed", "uncompressed", "xonly"]
_Verify: TypeAlias = Literal["none", "sample", "all"]


class KeyTable(_native.KeyTable):
    """Multiples of G, which spare variable-time calls from building their own.

    The first of those builds it, or `build()` does. A constant-time call takes only its device.
    `expected_rows` is the total over all the calls that will use it. A `window` of 0 is chosen for
    that total, and a `max_memory` of 0 bytes sets no cap. Threads and streams may share it.
    """

    def __init__(
        self, expected_rows: int, *, device: str = "cpu", window: int = 0, max_memory: int = 0
    ) -> None:
        super().__init__(
            integer("expected_rows", expected_rows),
            str(device),
            integer("window", window, bits=32),
            integer("max_memory", max_memory),
        )


def public_keys(
    scalars: _Scalars,
    format: _Format = "compressed",
    *,
    device: str | None = None,
    table: KeyTable | None = None,
    constant_time: bool = True,
    verify: _Verify = "sample",
    return_mask: bool = False,
    out: Array | None = None,
) -> AnyArray:
    """scalars[i] * G. scalars: (n, 32). The module describes the options."""
    options = _options(format, device, table, constant_time, verify)
    return _finish("public_keys", return_mask, *_native.public_keys(scalars, *options, out))


def multiply(
    points: _Points,
    scalars: _Scalars | int,
    format: _Format = "compressed",
    *,
    device: str | None = None,
    constant_time: bool = True,
    verify: _Verify = "sample",
    return_mask: bool = False,
    out: Array | None = None,
) -> AnyArray:
    """scalars[i] * points[i]. points: (n, 33), (n, 65) or (n, 32).

    Either operand may be a single value, which then serves every row.
    """
    options = _options(format, device, None, constant_time, verify)
    return _finish("multiply", return_mask, *_native.multiply(points, scalars, *options, out))


def tweak_add(
    points: _Points,
    scalars: _Scalars | int,
    format: _Format = "compressed",
    *,
    device: str | None = None,
    table: KeyTable | None = None,
    constant_time: bool = True,
    verify: _Verify = "sample",
    return_mask: bool = False,
    out: Array | None = None,
) -> AnyArray:
    """points[i] + scalars[i] * G, with the operands of `multiply`. Zero is a valid tweak."""
    options = _options(format, device, table, constant_time, verify)
    return _finish("tweak_add", return_mask, *_native.tweak_add(points, scalars, *options, out))


def _options(
    format: str, device: object, table: object, constant_time: object, verify: str
) -> tuple[str, str | None, KeyTable | None, bool, str]:
    if table is not None and not isinstance(table, KeyTable):
        raise wrong_type("table", table, "a KeyTable")
    names = None if device is None else str(device)  # A torch.device will do too.
    hides_scalars = constant_time is None or bool(constant_time)  # None asks for the default.
    return str(format), names, table, hides_scalars, str(verify)


def _finish(
    operation: str, return_mask: bool, results: AnyArray, status: AnyArray, known_valid: bool
) -> AnyArray:
    if return_mask:
        return results, status == 0
    if not known_valid and status.any():
        row = int(status.nonzero()[0][0])
        raise Error(f"{operation}: row {row}: {_native.describe_status(int(status[row]))}")
    return results
