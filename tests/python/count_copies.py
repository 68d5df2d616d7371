"""Prints how often a scalar's 32 bytes are on this process's heap, after each of some calls."""

import contextlib
import ctypes
import re
import sys
from pathlib import Path

import griffin

secret = int(sys.argv[1])
# A compiled pattern holds one byte in each word, and an int 30 bits, so neither is a copy.
pattern = re.compile("".join(f"\\x{secret >> 8 * i & 255:02x}" for i in range(32)[::-1]).encode())


def count_copies():
    heaps = re.findall(r"(\w+)-(\w+) .*\[heap]", Path("/proc/self/maps").read_text())
    start, end = int(heaps[0][0], 16), int(heaps[-1][1], 16)
    return len(pattern.findall((ctypes.c_char * (end - start)).from_address(start)))


for last in (1, 0, None):  # A valid call, an invalid row, and a list that is refused part way.
    with contextlib.suppress(ValueError, TypeError):
        griffin.ec.public_keys([secret] * 2000 + [last])
    print(count_copies())
kept = secret.to_bytes(32) * 200
print(count_copies())
