"""After a call, no copy of a private key is left anywhere in the process's memory."""

import random
import subprocess
import sys
from pathlib import Path

import pytest

KEY = random.Random(0).getrandbits(255)
BITS = sys.int_info.bits_per_digit
# The key as it is passed, as limbs, and as the digits of a Python int. An allocator overwrites the
# start of what is freed, so each half is looked for alone.
FORMS = {
    "bytes": KEY.to_bytes(32, "big"),
    "limbs": KEY.to_bytes(32, "little"),
    "digits": b"".join(
        ((KEY >> shift) % 2**BITS).to_bytes(sys.int_info.sizeof_digit, sys.byteorder)
        for shift in range(0, 255, BITS)
    ),
}

# It holds the key only as text, and in `key`, which it wipes.
CHILD = """
import sys
import numpy as np
from griffin import Error, ec

text = input()
key = bytearray(32)
for i in range(32):
    key[i] = int(text[2 * i : 2 * i + 2], 16)

class Integer:
    def __index__(self):
        return int(text, 16)

strided = np.zeros((1, 64), np.uint8)[:, ::2]
for i in range(32):
    strided[0, i] = key[i]
point = ec.public_keys([7])[0]
try:
    result = eval(input())
except (Error, TypeError):
    pass
for i in range(32):
    key[i] = strided[0, i] = 0
print(flush=True)
sys.stdin.read()
"""


def writable_memory(pid):
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            addresses, access, *_, name = line.split()
            start, end = (int(address, 16) for address in addresses.split("-"))
            if access.startswith("rw"):
                memory.seek(start)
                yield name, memory.read(end - start)


def copies_left_by(call):
    command = [sys.executable, "-c", CHILD]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(f"{KEY:064x}\n{call}\n".encode())
        child.stdin.flush()
        assert child.stdout.readline()
        return {
            (form, place)
            for place, memory in writable_memory(child.pid)
            for form, whole in FORMS.items()
            if whole[:16] in memory or whole[16:] in memory
        }


def test_the_search_finds_a_copy():
    assert {form for form, _ in copies_left_by("bytes(key), key[::-1], int(text, 16)")} == set(
        FORMS
    )


@pytest.mark.parametrize(
    "call",
    [
        "ec.public_keys([key])",
        "ec.public_keys([key] * 5000)",
        "ec.public_keys([Integer()])",
        "ec.public_keys(strided)",
        "ec.public_keys([key], constant_time=False)",
        "ec.public_keys([key], verify='all')",
        "ec.multiply(point, key)",
        "ec.multiply(point, key, constant_time=False)",
        "ec.tweak_add([bytes(point)], [key])",
        "ec.public_keys([text[:64]])",
        "ec.scan_silent_payments([point], [point[1:]], [0, 1], key, point, [0, 1], verify='all')",
        "ec.public_keys([key, 0])",
        "ec.public_keys([key, 'text'])",
        "ec.public_keys([key, b'short'])",
        "ec.public_keys([key], out=point)",
    ],
)
def test_no_copy_is_left(call):
    assert not copies_left_by(call)
