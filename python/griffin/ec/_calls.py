"""What every curve call shares: its options, and what becomes of its statuses."""

import enum
from typing import Literal, TypeAlias

from .. import _native
from .._options import integer, wrong_type
from .._types import AnyArray, Array, Error

Format: TypeAlias = Literal["compressed", "uncompressed", "xonly"]
Verify: TypeAlias = Literal["none", "sample", "all"]


class Status(enum.IntEnum):
    """Why a row failed, with the numbers of the C++ library's `griffin::ec::Status`."""

    OK = 0
    INVALID_SCALAR = 1  # From the group order up; or zero, except as a tweak.
    INVALID_POINT = 2  # A wrong prefix, a coordinate from p up, or not on the curve.
    INFINITY = 3  # The result has no encoding, as with an empty group.
    INVALID_SIGNATURE = 4  # Its r, s or recovery id is not one that a signature can have.
    HIGH_S = 5  # An ECDSA s above half the group order.
    WRONG_SIGNATURE = 6  # It is well formed, but not that key's signature of that message.
    INVALID_INDEX = 7  # A BIP 32 index that is hardened or negative.
    INVALID_OFFSETS = 8  # Offsets on a GPU that fall, or leave their operand.
    MISSING = 9  # A null.
    MALFORMED = 10  # A value of the wrong length, or text that is not hex.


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


def settings(
    device: object,
    verify: str,
    tolerant: object,
    format: str = "compressed",
    out: Array | None = None,
    *,
    table: object = None,
    constant_time: object = True,
) -> tuple[str, str | None, KeyTable | None, bool, str, bool, Array | None]:
    if table is not None and not isinstance(table, KeyTable):
        raise wrong_type("table", table, "a KeyTable")
    names = None if device is None else str(device)  # A torch.device will do too.
    hides_scalars = constant_time is None or bool(constant_time)  # None asks for the default.
    return str(format), names, table, hides_scalars, str(verify), bool(tolerant), out


def finish(
    operation: str,
    outcome: tuple[list[AnyArray], AnyArray, bool],
    return_mask: bool,
    return_status: bool,
) -> AnyArray:
    results, status, known_valid = outcome
    if return_mask:
        results.append(status == 0)
    if return_status:
        results.append(status)
    if not (return_mask or return_status or known_valid) and status.any():
        row = int(status.nonzero()[0][0])
        raise Error(f"{operation}: row {row}: {_native.describe_status(int(status[row]))}")
    return results[0] if len(results) == 1 else tuple(results)
