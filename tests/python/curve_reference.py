"""secp256k1 in Python's integers. A point is (x, y), or None for infinity."""

import functools

P = 2**256 - 2**32 - 977
N = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141
G = (
    0x79BE667EF9DCBBAC55A06295CE870B07029BFCDB2DCE28D959F2815B16F81798,
    0x483ADA7726A3C4655DA4FBFC0E1108A8FD17B448A68554199C47D08FFB10D4B8,
)


def add(a, b):
    if a is None or b is None:
        return a or b
    if a[0] == b[0] and a[1] != b[1]:
        return None
    rise, run = (3 * a[0] ** 2, 2 * a[1]) if a == b else (b[1] - a[1], b[0] - a[0])
    slope = rise * pow(run, -1, P)
    x = (slope**2 - a[0] - b[0]) % P
    return x, (slope * (a[0] - x) - a[1]) % P


@functools.cache
def doubled_generator(times):
    return G if times == 0 else add(doubled_generator(times - 1), doubled_generator(times - 1))


def public_key(scalar, format="compressed"):
    scalar %= N
    terms = [doubled_generator(bit) for bit in range(256) if scalar >> bit & 1]
    x, y = functools.reduce(add, terms)
    return {
        "compressed": bytes([2 + y % 2]) + x.to_bytes(32),
        "uncompressed": b"\x04" + x.to_bytes(32) + y.to_bytes(32),
        "xonly": x.to_bytes(32),
    }[format]
