#!/usr/bin/env python3
"""Finds a wallet's silent payments (BIP 352) among made-up transactions.

A server turns each transaction's inputs into a tweak. The wallet then scans the tweaks and outputs
with its scan key. Three of the transactions pay it, one of them to a label.
"""

import argparse
import hashlib
import secrets
import time
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from griffin import ec

Rows: TypeAlias = NDArray[np.uint8]

ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141
LABELS = (0, 1)  # 0 is for change, so a wallet always scans for it.


def random_rows(count: int, width: int) -> Rows:
    return np.random.default_rng().integers(0, 256, (count, width), dtype=np.uint8)


def tagged_hash(tag: str, message: bytes) -> bytes:
    return hashlib.sha256(hashlib.sha256(tag.encode()).digest() * 2 + message).digest()


def first_output_to(scan_key: bytes, spend_key: Rows, tweak: Rows, label: int | None) -> Rows:
    """A sender gets the same shared secret from the address and its own inputs' private keys."""
    if label is not None:
        label_tweak = tagged_hash("BIP0352/Label", scan_key + label.to_bytes(4))
        spend_key = ec.tweak_add(spend_key, label_tweak)
    secret = ec.multiply(tweak, scan_key).tobytes()
    output: Rows = ec.tweak_add(
        spend_key, tagged_hash("BIP0352/SharedSecret", secret + bytes(4)), "xonly"
    )
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transactions", type=int, default=50_000)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    count, device = arguments.transactions, arguments.device
    if count < 3:
        parser.error("--transactions must be 3 or more")

    # Each has two inputs and two outputs.
    offsets = np.arange(0, 2 * count + 1, 2)
    input_keys = ec.public_keys(random_rows(2 * count, 32), device=device)
    outputs = ec.public_keys(random_rows(2 * count, 32), "xonly", device=device)
    tweaks = ec.silent_payment_tweaks(input_keys, offsets, random_rows(count, 36), device=device)

    scan_key, spend_secret = secrets.token_bytes(32), secrets.token_bytes(32)
    spend_key = ec.public_keys([spend_secret])
    for transaction, label in ((0, None), (count // 2, 1), (count - 1, None)):
        outputs[2 * transaction + 1] = first_output_to(
            scan_key, spend_key, tweaks[transaction], label
        )

    start = time.perf_counter()
    found = ec.scan_silent_payments(
        tweaks, outputs, offsets, scan_key, spend_key, LABELS, device=device
    )
    print(f"{count:,} transactions scanned in {time.perf_counter() - start:.3f} s")

    transactions = np.searchsorted(offsets, found.outputs, side="right") - 1
    for transaction, output, label, tweak in zip(transactions, *found, strict=True):
        key = (int.from_bytes(spend_secret) + int.from_bytes(tweak.tobytes())) % ORDER
        if (ec.public_keys([key], "xonly") != outputs[output]).any():
            raise SystemExit(f"the wallet cannot spend output {output}")
        named = "no label" if label < 0 else f"label {label}"
        print(f"transaction {transaction}, output {output}: {named}")


if __name__ == "__main__":
    main()
