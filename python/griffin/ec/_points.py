"""Multiplying, adding and encoding points. `griffin.ec` describes the operands and options."""

from .. import _native
from .._types import AnyArray, Array
from ._calls import Format, KeyTable, Verify, finish, settings
from ._columns import Integers, Scalars, Values, integers, values


def public_keys(
    scalars: Scalars,
    format: Format = "compressed",
    *,
    device: str | None = None,
    table: KeyTable | None = None,
    constant_time: bool = True,
    verify: Verify = "sample",
    return_mask: bool = False,
    return_status: bool = False,
    out: Array | None = None,
) -> AnyArray:
    """scalars[i] * G. scalars: (n, 32). `griffin.ec` describes the options."""
    options = settings(
        device,
        verify,
        return_mask or return_status,
        format,
        out,
        table=table,
        constant_time=constant_time,
    )
    outcome = _native.public_keys(values(scalars), options)
    return finish("public_keys", outcome, return_mask, return_status)


def multiply(
    points: Values,
    scalars: Scalars,
    format: Format = "compressed",
    *,
    device: str | None = None,
    constant_time: bool = True,
    verify: Verify = "sample",
    return_mask: bool = False,
    return_status: bool = False,
    out: Array | None = None,
) -> AnyArray:
    """scalars[i] * points[i]. points: (n, 33), (n, 65) or (n, 32)."""
    options = settings(
        device, verify, return_mask or return_status, format, out, constant_time=constant_time
    )
    outcome = _native.multiply(values(points), values(scalars), options)
    return finish("multiply", outcome, return_mask, return_status)


def tweak_add(
    points: Values,
    scalars: Scalars,
    format: Format = "compressed",
    *,
    device: str | None = None,
    table: KeyTable | None = None,
    constant_time: bool = True,
    verify: Verify = "sample",
    return_mask: bool = False,
    return_status: bool = False,
    out: Array | None = None,
) -> AnyArray:
    """points[i] + scalars[i] * G, with the operands of `multiply`. Zero is a valid tweak.

    It keeps each point's parity, so it is not BIP 341's tweak: see `taproot_output_keys`.
    """
    options = settings(
        device,
        verify,
        return_mask or return_status,
        format,
        out,
        table=table,
        constant_time=constant_time,
    )
    outcome = _native.tweak_add(values(points), values(scalars), options)
    return finish("tweak_add", outcome, return_mask, return_status)


def sum_points(
    points: Values,
    offsets: Integers,
    format: Format = "compressed",
    *,
    device: str | None = None,
    verify: Verify = "sample",
    return_mask: bool = False,
    return_status: bool = False,
    out: Array | None = None,
) -> AnyArray:
    """The sum of each group of points. A group that is empty or cancels is an invalid row."""
    options = settings(device, verify, return_mask or return_status, format, out)
    outcome = _native.sum_points(values(points), integers(offsets), options)
    return finish("sum_points", outcome, return_mask, return_status)


def convert(
    points: Values,
    format: Format,
    *,
    device: str | None = None,
    verify: Verify = "sample",
    return_mask: bool = False,
    return_status: bool = False,
    out: Array | None = None,
) -> AnyArray:
    """The points in that format. One that is not on the curve is an invalid row."""
    options = settings(device, verify, return_mask or return_status, format, out)
    outcome = _native.convert(values(points), options)
    return finish("convert", outcome, return_mask, return_status)
