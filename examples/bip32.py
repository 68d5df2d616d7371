#!/usr/bin/env python3
"""Derives a million child keys from an extended public key, as BIP 32 defines them.

One call of griffin.ec.derive_children does the hashing and the curve arithmetic.
"""

import argparse
import hashlib
import time
from dataclasses import dataclass

import numpy as np

import griffin

BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
FIRST_HARDENED = 2**31

# Parent and child, for each step of the BIP's test vectors 1 and 2 that is not hardened.
VECTORS = """
xpub68Gmy5EdvgibQVfPdqkBBCHxA5htiqg55crXYuXoQRKfDBFA1WEjWgP6LHhwBZeNK1VTsfTFUHCdrfp1bgwQ9xv5ski8PX9rL2dZXvgGDnw
xpub6ASuArnXKPbfEwhqN6e3mwBcDTgzisQN1wXN9BJcM47sSikHjJf3UFHKkNAWbWMiGj7Wf5uMash7SyYq527Hqck2AxYysAA7xmALppuCkwQ

xpub6D4BDPcP2GT577Vvch3R8wDkScZWzQzMMUm3PWbmWvVJrZwQY4VUNgqFJPMM3No2dFDFGTsxxpG5uJh7n7epu4trkrX7x7DogT5Uv6fcLW5
xpub6FHa3pjLCk84BayeJxFW2SP4XRrFd1JYnxeLeU8EqN3vDfZmbqBqaGJAyiLjTAwm6ZLRQUMv1ZACTj37sR62cfN7fe5JnJ7dh8zL4fiyLHV

xpub6FHa3pjLCk84BayeJxFW2SP4XRrFd1JYnxeLeU8EqN3vDfZmbqBqaGJAyiLjTAwm6ZLRQUMv1ZACTj37sR62cfN7fe5JnJ7dh8zL4fiyLHV
xpub6H1LXWLaKsWFhvm6RVpEL9P4KfRZSW7abD2ttkWP3SSQvnyA8FSVqNTEcYFgJS2UaFcxupHiYkro49S8yGasTvXEYBVPamhGW6cFJodrTHy

xpub661MyMwAqRbcFW31YEwpkMuc5THy2PSt5bDMsktWQcFF8syAmRUapSCGu8ED9W6oDMSgv6Zz8idoc4a6mr8BDzTJY47LJhkJ8UB7WEGuduB
xpub69H7F5d8KSRgmmdJg2KhpAK8SR3DjMwAdkxj3ZuxV27CprR9LgpeyGmXUbC6wb7ERfvrnKZjXoUmmDznezpbZb7ap6r1D3tgFxHmwMkQTPH

xpub6ASAVgeehLbnwdqV6UKMHVzgqAG8Gr6riv3Fxxpj8ksbH9ebxaEyBLZ85ySDhKiLDBrQSARLq1uNRts8RuJiHjaDMBU4Zn9h8LZNnBC5y4a
xpub6DF8uhdarytz3FWdA8TvFSvvAh8dP3283MY7p2V4SeE2wyWmG5mg5EwVvmdMVCQcoNJxGoWaU9DCWh89LojfZ537wTfunKau47EL2dhHKon

xpub6ERApfZwUNrhLCkDtcHTcxd75RbzS1ed54G1LkBUHQVHQKqhMkhgbmJbZRkrgZw4koxb5JaHWkY4ALHY2grBGRjaDMzQLcgJvLJuZZvRcEL
xpub6FnCn6nSzZAw5Tw7cgR9bi15UV96gLZhjDstkXXxvCLsUXBGXPdSnLFbdpq8p9HmGsApME5hQTZ3emM2rnY5agb9rXpVGyy3bdW6EEgAtqt
""".split()  # noqa: SIM905


@dataclass(frozen=True)
class ExtendedKey:
    index: int
    chain_code: bytes
    key: bytes


def decode(text: str) -> ExtendedKey:
    """No error shows the text, which might be a private key given by mistake."""
    if len(text) != 111 or not set(text) <= set(BASE58):
        raise ValueError("an extended key has 111 Base58 characters")
    number = sum(BASE58.index(digit) * 58**place for place, digit in enumerate(reversed(text)))
    data = number.to_bytes(82)
    if hashlib.sha256(hashlib.sha256(data[:78]).digest()).digest()[:4] != data[78:]:
        raise ValueError("the extended key has a wrong checksum")
    if data[45] not in (2, 3):
        raise ValueError("the extended key is not a public one")
    return ExtendedKey(int.from_bytes(data[9:13]), data[13:45], data[45:78])


def check_vectors(device: str) -> None:
    for parent, child in zip(map(decode, VECTORS[::2]), map(decode, VECTORS[1::2]), strict=True):
        key, chain_code = griffin.ec.derive_children(
            parent.key, parent.chain_code, child.index, return_chain_codes=True, device=device
        )
        if (key.tobytes(), chain_code.tobytes()) != (child.key, child.chain_code):
            raise SystemExit(f"child {child.index} differs from the BIP's")
    print(f"{len(VECTORS) // 2} derivations agree with the BIP's test vectors")


def derive(parent: ExtendedKey, count: int, device: str) -> None:
    start = time.perf_counter()
    # The BIP skips a child that is invalid, which happens less than once in 2**127.
    keys, valid = griffin.ec.derive_children(
        parent.key, parent.chain_code, range(count), device=device, return_mask=True
    )
    seconds = time.perf_counter() - start

    if not valid.any():
        raise ValueError("the extended key is not on the curve")
    for index in np.flatnonzero(valid)[:3]:
        print(f"{index}: {keys[index].tobytes().hex()}")
    print(f"{valid.sum():,} keys in {seconds:.3f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xpub", nargs="?", default=VECTORS[0], help="by default, one of the BIP's")
    parser.add_argument("--count", type=int, default=1_000_000)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    if not 0 < arguments.count <= FIRST_HARDENED:
        parser.error(f"--count must be from 1 to {FIRST_HARDENED}")
    try:
        parent = decode(arguments.xpub)
        check_vectors(arguments.device)
        derive(parent, arguments.count, arguments.device)
    except ValueError as error:
        raise SystemExit(f"bip32: {error}") from None


if __name__ == "__main__":
    main()
