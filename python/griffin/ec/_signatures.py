"""Checking signatures, each by itself, with exactly libsecp256k1's verdict."""

from .. import _native
from .._options import flag
from .._types import AnyArray, Array
from ._calls import Format, KeyTable, Verify, finish, settings
from ._columns import Values, values


def verify_schnorr(
    keys: Values,
    messages: Values,
    signatures: Values,
    *,
    device: str | None = None,
    table: KeyTable | None = None,
    verify: Verify = "sample",
    return_status: bool = False,
) -> AnyArray:
    """A boolean a row: whether it is a valid signature by BIP 340.

    keys: (n, 32), or full points, of which only x counts. messages: of any lengths, and hex if they
    are strings. signatures: (n, 64). An invalid key or signature gives False, and raises nothing.
    """
    options = settings(device, verify, return_status, table=table)
    _, status, _ = _native.verify_schnorr(
        values(keys), values(messages), values(signatures), options
    )
    return (status == 0, status) if return_status else status == 0


def verify_ecdsa(
    keys: Values,
    digests: Values,
    signatures: Values,
    *,
    allow_high_s: bool = False,
    device: str | None = None,
    table: KeyTable | None = None,
    verify: Verify = "sample",
    return_status: bool = False,
) -> AnyArray:
    """A boolean a row: whether it is a valid ECDSA signature.

    digests: (n, 32). signatures: (n, 64), r and then s, not DER. As in libsecp256k1, an s above
    half the group order fails unless it is allowed. An invalid key or signature gives False.
    """
    options = settings(device, verify, return_status, table=table)
    _, status, _ = _native.verify_ecdsa(
        values(keys),
        values(digests),
        values(signatures),
        flag("allow_high_s", allow_high_s),
        options,
    )
    return (status == 0, status) if return_status else status == 0


def recover(
    digests: Values,
    signatures: Values,
    format: Format = "compressed",
    *,
    device: str | None = None,
    table: KeyTable | None = None,
    verify: Verify = "sample",
    return_mask: bool = False,
    return_status: bool = False,
    out: Array | None = None,
) -> AnyArray:
    """The public key for which each signature is valid.

    digests: (n, 32). signatures: (n, 65): r, s, and a recovery id from 0 to 3.
    """
    options = settings(device, verify, return_mask or return_status, format, out, table=table)
    outcome = _native.recover(values(digests), values(signatures), options)
    return finish("recover", outcome, return_mask, return_status)
