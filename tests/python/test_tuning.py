import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import griffin

PROGRAM = Path(griffin.__file__).with_name("griffin")


def test_advice_names_each_part(device):
    table, kernel = griffin.tuning_advice("public_keys", 1 << 20, device=device)
    assert table.part == "table, 1M rows"
    assert table.settings == {"window": griffin.ec.KeyTable(1 << 20, device=device).window}
    assert (kernel.tuned, kernel.reason) == (False, "defaults: tuning is off")

    fed = griffin.tuning_advice("multiply", 1 << 20, device=device, host_operands=True)
    assert any("chunk_rows" in part.settings for part in fed) == (device == "cuda")

    products = griffin.tuning_advice("swiglu_mlp", (8, 64, 256), device=device, dtype="float16")
    assert products[0].part == "gemm_swiglu, 8x64x256, float16"
    assert products[-1].part.startswith("gemm, 8x256x64, float16")


@pytest.mark.parametrize(
    ("operation", "size", "dtype", "message"),
    [
        ("matmul", 8, "float32", "nor a dense one"),
        ("multiply", (1, 2, 3), "float32", "neither a curve operation"),
        ("softmax", (1, 2, 3), "float32", "operation is 'softmax'"),
        ("multiply", -1, "float32", "rows is -1"),
        ("linear", (1, 2, 3), "float64", "dtype is 'float64'"),
    ],
)
def test_wrong_arguments(operation, size, dtype, message):
    with pytest.raises(griffin.Error, match=message):
        griffin.tuning_advice(operation, size, dtype=dtype)


@pytest.mark.skipif(not PROGRAM.exists(), reason="no program")
def test_the_package_reads_what_the_program_wrote(tmp_path):
    file = tmp_path / "tuning.json"
    options = {"env": os.environ | {"GRIFFIN_TUNING": str(file), "OMP_NUM_THREADS": "1"}}
    tune = [PROGRAM, "tune", "matmul", "--device=cpu", "--size=4x8x8"]
    subprocess.check_output(tune, **options)
    stored = json.loads(file.read_text())
    stored["devices"][0]["entries"][0]["values"] = {"band_rows": 12}
    file.write_text(json.dumps(stored))
    script = (
        "import griffin; (part,) = griffin.tuning_advice('matmul', (4, 8, 8));"
        "print(part.tuned, part.settings['band_rows'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], **options) == b"True 12\n"
