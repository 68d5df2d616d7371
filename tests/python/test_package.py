"""The package as installed: its command, what it loads, and the example."""

import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from curve_reference import public_key

import griffin

PACKAGE = Path(griffin.__file__).parent
COMMAND = Path(sys.executable).with_name("griffin")
BIP32 = Path(__file__).parents[2] / "examples" / "bip32.py"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def test_version_and_devices():
    assert griffin.__version__ == importlib.metadata.version("griffin-kernels")
    assert griffin.devices()[0] == "cpu"


@pytest.mark.parametrize("limit", ["avx2", "sse9"])
def test_the_instruction_set_can_be_limited(limit: str) -> None:
    program = (
        "import griffin, ml_dtypes, numpy\n"
        "x = numpy.ones((8, 8), ml_dtypes.bfloat16)\n"
        "griffin.nn.linear(x, x)"
    )
    environment = os.environ | {"GRIFFIN_CPU": limit, "GRIFFIN_LOG": "debug"}
    log = run(sys.executable, "-c", program, env=environment).stderr
    assert "cpu_gemm<" in log
    if limit == "avx2":
        assert not re.search("AVX3|AMX|ignored", log)
    else:
        assert "GRIFFIN_CPU=sse9 is ignored" in log


def test_types_are_shipped():
    assert {"py.typed", "_native.pyi"} <= {file.name for file in PACKAGE.iterdir()}


def test_the_command_keeps_its_streams_and_status():
    done = run(COMMAND, "pubkeys", "-", "--device", "cpu", input=f"{5:064x}\n")
    assert (done.returncode, done.stdout) == (0, public_key(5).hex() + "\n")
    assert run(COMMAND, "--no-such-option").returncode == 2


def test_importing_loads_no_framework():
    loaded = run(sys.executable, "-c", "import sys, griffin; print(*sys.modules)").stdout.split()
    assert "griffin" in loaded
    assert not {"numpy", "torch", "cupy", "jax"} & set(loaded)


@pytest.mark.parametrize("pattern", ["_native*.so", "griffin"])
def test_only_the_c_and_cpp_runtimes_come_from_the_system(pattern):
    libraries = re.findall(r"(\S+) => (\S+)", run("ldd", *PACKAGE.glob(pattern), env={}).stdout)
    outside = {name.split(".")[0] for name, path in libraries if PACKAGE not in Path(path).parents}
    assert "libc" in outside
    assert outside <= {"libc", "libm", "libgcc_s", "libstdc++", "libgomp"}


def test_torch_can_be_imported_afterwards():
    pytest.importorskip("torch")
    done = run(sys.executable, "-c", "import griffin, torch")
    assert done.returncode == 0, done.stderr


def test_exit_is_quiet_while_a_daemon_thread_is_in_a_call():
    program = """
import threading, numpy, griffin
x = numpy.ones((64, 64), "float32")
weight, started = griffin.nn.PackedWeight(x), threading.Event()
def work():
    while True:
        griffin.nn.linear(x, weight)
        started.set()
threading.Thread(target=work, daemon=True).start()
started.wait()
"""
    done = run(sys.executable, "-c", program, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def test_bip32_example():
    done = run(sys.executable, BIP32, "--count", "5000", "--device", "cpu")
    assert done.returncode == 0, done.stderr
    assert "6 derivations agree" in done.stdout
    # The key of m/0H/1 in the BIP's first vector.
    assert "1: 03501e454bf00751f24b1b489aa925215d66af2234e3891c3b21a52bedb3cd711c" in done.stdout
    assert "5,000 keys" in done.stdout
    assert "checksum" in run(sys.executable, BIP32, "xpub" + "6" * 107).stderr


def test_silent_payments_example():
    example = BIP32.with_name("silent_payments.py")
    done = run(sys.executable, example, "--transactions", "100", "--device", "cpu")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[1:] == [
        "transaction 0, output 1: no label",
        "transaction 50, output 101: label 1",
        "transaction 99, output 199: no label",
    ]
