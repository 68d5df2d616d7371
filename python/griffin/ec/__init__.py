"""Batch arithmetic on secp256k1, and the whole jobs of wallets and indexers.

By default no branch and no memory address depends on a scalar that is given as bytes, as hex or in
an array. Python's own arithmetic on ints makes no such promise. Calls that take no scalar work on
public data, in variable time.

An operand has one big-endian value a row. It is a uint8 array, a list of bytes or hex strings, a
pandas Series, an Arrow column of binary or string, or a NumPy array such as S32 or V32. Scalars may
also be ints, and a list of points may mix formats. A single value, or a single row, serves every
row. Where a row is a group, `offsets` runs from 0 to the number of values, and row i has those from
offsets[i] up to offsets[i + 1].

Results are an array of the first array's kind, or else NumPy's. The options are:

format: of the results, which have 33, 65 or 32 bytes a row.
device: what computes on host operands, such as "cuda", "auto" or "cuda:0,cpu". By default it is
    the table's, or else the CPU. Operands on a GPU are computed there.
table: a KeyTable, kept between variable-time calls.
constant_time: False selects faster kernels, whose time and memory addresses depend on the scalars.
    Whoever shares the machine may recover the scalars from that, so use it only for public ones.
verify: which results on the host libsecp256k1 computes again.
return_mask: an invalid row raises ValueError with its index, unless this is set. Then its result is
    all zeros, and the call also returns `valid`, with one boolean a row. A null, or a value of the
    wrong length, is then an invalid row too.
return_status: the same, but what the call returns last is a `Status` number a row.
out: receives the results.
"""

from ._calls import KeyTable, Status
from ._points import convert, multiply, public_keys, sum_points, tweak_add
from ._signatures import recover, verify_ecdsa, verify_schnorr
from ._wallet import (
    Payments,
    derive_children,
    scan_silent_payments,
    silent_payment_tweaks,
    taproot_output_keys,
)

__all__ = [
    "KeyTable",
    "Payments",
    "Status",
    "convert",
    "derive_children",
    "multiply",
    "public_keys",
    "recover",
    "scan_silent_payments",
    "silent_payment_tweaks",
    "sum_points",
    "taproot_output_keys",
    "tweak_add",
    "verify_ecdsa",
    "verify_schnorr",
]
