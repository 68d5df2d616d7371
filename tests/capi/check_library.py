"""Holds libgriffin and its header to abi.txt, and loads it as another language would.

Usage: check_library.py LIBRARY [--record]

A release may add lines to abi.txt, and fields to the end of a struct that starts with struct_size.
Any other change breaks programs that are already built, and needs a new SOVERSION.
"""

import ctypes
import difflib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
RECORD = HERE / "abi.txt"
C99 = ["cc", "-std=c99", "-pedantic-errors", f"-I{HERE.parents[1] / 'include'}", "-xc", "-"]
INCLUDE = "#include <griffin/griffin.h>\n"
SYSTEM = {"ld-linux", "libc", "libgcc", "libgomp", "libm", "libstdc"}
DEVICE_UNAVAILABLE = 6


def output(*command, source=None):
    return subprocess.check_output(command, input=source, text=True)


def declarations():
    header = " ".join(output(*C99, "-E", "-P", source=INCLUDE).split())
    return header[header.index("const char* griffin_version") :].replace("( ", "(")


def signatures(header):
    """By name. A parameter's name is no part of the ABI, but two that swap places are."""
    found = re.finditer(r"(?:griffin_status|const char\*) (griffin_\w+)\([^;]*\)", header)
    return {match[1]: match[0] for match in found}


def layouts(header):
    """Asks the compiler. A later field could not use padding, since callers need not zero it."""
    lines = [f'printf("{name} = %d\\n", {name});' for name in re.findall(r"(\w+) = -?\d", header)]
    for struct, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", header):
        lines.append(f'printf("struct {struct}: %zu bytes\\n", sizeof({struct}));')
        for field in map(str.strip, body.split(";")[:-1]):
            name = re.search(r"(\w+)(\[\w+\]|\)\(.*\))?$", field)[1]
            lines.append(f'printf("  %zu: {field}\\n", offsetof({struct}, {name}));')
    source = "\n".join([INCLUDE, "#include <stdio.h>", "int main(void) {", *lines, "}"])
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/layouts"
        output(*C99, "-Wall", "-Wextra", "-Wpadded", "-Werror", "-o", program, source=source)
        return output(program).splitlines()


def check_interface(library, record):
    header = declarations()
    functions = signatures(header)
    exported = output("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    assert set(exported) == set(functions), set(exported) ^ set(functions)

    tests = "".join(file.read_text() for file in HERE.glob("*_test.cpp"))
    spoiled = set(re.findall(r"C_CALL\(\s*(\w+)", tests))
    can_fail = {name for name, line in functions.items() if line.startswith("griffin_status")}
    assert can_fail == spoiled, f"no test gives wrong arguments to {can_fail - spoiled}"

    dynamic = output("objdump", "--private-headers", library)
    needed = set(re.findall(r"NEEDED +(ld-linux|[a-z0-9]+)", dynamic))
    assert needed <= SYSTEM | {"libfmt", "libhwy", "libsecp256k1"}, needed

    soname = re.search(r"SONAME +(\S+)", dynamic)[1]
    aliases = re.findall(r"typedef [^{;]*;", header)
    lines = [soname, *aliases, *layouts(header), *(functions[name] for name in sorted(functions))]
    if record:
        RECORD.write_text("\n".join(lines) + "\n")
    changes = list(difflib.unified_diff(RECORD.read_text().splitlines(), lines, lineterm=""))
    assert not changes, "\n".join(["the ABI is not that of abi.txt:", *changes])


def check_loading(library):
    """Where there is a driver, it must stay unloaded until a GPU is named, and then has none."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    griffin = ctypes.CDLL(library, os.RTLD_NOW)
    griffin.griffin_last_error.restype = ctypes.c_char_p
    device = (ctypes.c_int32 * 2)(1, 1)
    assert griffin.griffin_device_parse(b"cpu", device) == 0
    assert "libcuda" not in Path("/proc/self/maps").read_text()
    assert griffin.griffin_device_parse(b"cuda", device) == DEVICE_UNAVAILABLE
    assert b"cuda:0 is not available: " in griffin.griffin_last_error()
    assert griffin.griffin_device_parse(b"auto", device) == 0
    assert list(device) == [0, 0]


if __name__ == "__main__":
    path = str(Path(sys.argv[1]).resolve())
    check_interface(path, "--record" in sys.argv)
    check_loading(path)
