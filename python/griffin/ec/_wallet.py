"""Deriving a wallet's public keys, and finding its payments."""

import operator
from collections.abc import Iterable
from typing import NamedTuple

from .. import _native
from .._types import AnyArray, Array, Error
from ._calls import Format, KeyTable, Verify, finish, settings
from ._columns import Integers, Scalars, Values, integers, values


class Payments(NamedTuple):
    """NumPy arrays with an element for each match, in the order of the outputs."""

    outputs: AnyArray  # int64 indices into the scan's outputs.
    labels: AnyArray  # int64: one of the scan's labels, or -1 for none.
    tweaks: AnyArray  # uint8, (n, 32). Each, plus the private spend key, is its output's key.


def derive_children(
    key: Values,
    chain_code: Values,
    indices: Integers,
    format: Format = "compressed",
    *,
    return_chain_codes: bool = False,
    device: str | None = None,
    table: KeyTable | None = None,
    verify: Verify = "sample",
    return_mask: bool = False,
    return_status: bool = False,
    out: Array | None = None,
) -> AnyArray:
    """The public children of an extended key, by BIP 32.

    key: 33 or 65 bytes. chain_code: 32 bytes. indices: from 0 to 2**31 - 1, since a hardened child
    needs the private key. The parent may also differ by row. With `return_chain_codes`, the
    children's follow their keys.
    """
    options = settings(device, verify, return_mask or return_status, format, out, table=table)
    outcome = _native.derive_children(
        values(key), values(chain_code), integers(indices), bool(return_chain_codes), options
    )
    return finish("derive_children", outcome, return_mask, return_status)


def taproot_output_keys(
    keys: Values,
    merkle_roots: Values | None = None,
    *,
    return_parities: bool = False,
    device: str | None = None,
    table: KeyTable | None = None,
    verify: Verify = "sample",
    return_mask: bool = False,
    return_status: bool = False,
    out: Array | None = None,
) -> AnyArray:
    """The x-only output keys of BIP 341, or with no roots those of BIP 86.

    keys: internal keys in any format, of which only x counts. merkle_roots: (n, 32). With
    `return_parities`, the keys are followed by a 1 for each odd y and a 0 for each even one.
    """
    options = settings(device, verify, return_mask or return_status, "xonly", out, table=table)
    outcome = _native.taproot_output_keys(
        values(keys), values(merkle_roots), bool(return_parities), options
    )
    return finish("taproot_output_keys", outcome, return_mask, return_status)


def silent_payment_tweaks(
    input_keys: Values,
    offsets: Integers,
    outpoints: Values,
    format: Format = "compressed",
    *,
    device: str | None = None,
    verify: Verify = "sample",
    return_mask: bool = False,
    return_status: bool = False,
    out: Array | None = None,
) -> AnyArray:
    """BIP 352's input_hash * A for each transaction: what a scan takes as `tweaks`.

    input_keys: those of the eligible inputs, in groups by `offsets`. outpoints: (n, 36), for each
    transaction the least of all its inputs' outpoints, eligible or not, as it serialises them. A
    transaction whose keys are none, or cancel, is an invalid row, which the BIP says to skip.
    """
    options = settings(device, verify, return_mask or return_status, format, out)
    outcome = _native.silent_payment_tweaks(
        values(input_keys), integers(offsets), values(outpoints), options
    )
    return finish("silent_payment_tweaks", outcome, return_mask, return_status)


def scan_silent_payments(
    tweaks: Values,
    outputs: Values,
    offsets: Integers,
    scan_key: Scalars,
    spend_key: Values,
    labels: Iterable[int] = (),
    *,
    device: str | None = None,
    table: KeyTable | None = None,
    constant_time: bool = True,
    verify: Verify = "sample",
    return_mask: bool = False,
    return_status: bool = False,
) -> AnyArray:
    """The `Payments` to the owner of a scan key, by BIP 352. Only the matches affect its time.

    tweaks: (n, 33) or (n, 65), a row for each transaction. outputs: x-only, in groups by `offsets`.
    scan_key: private. spend_key: public. labels: the numbers m to look for; 0 is for change.
    A mask or statuses have a row for each transaction. One with an unreadable output is marked, but
    its other outputs are scanned.
    """
    numbers = [operator.index(label) for label in labels]
    if not all(0 <= number < 2**32 for number in numbers):
        raise Error("scan_silent_payments: labels must be from 0 to 2**32 - 1")
    tolerant = return_mask or return_status
    options = settings(device, verify, tolerant, table=table, constant_time=constant_time)
    operands = values(tweaks), values(outputs), integers(offsets)
    found, status, known_valid = _native.scan_silent_payments(
        *operands, values(scan_key), values(spend_key), numbers, options
    )
    outcome = [Payments(*found)], status, known_valid
    return finish("scan_silent_payments", outcome, return_mask, return_status)
