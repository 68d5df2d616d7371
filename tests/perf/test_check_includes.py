"""scripts/check_includes.py, on trees of two files."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/check_includes.py"


def check(root, source, include, header=None):
    for name, text in ((source, f"#pragma once\n#include {include}\n"), (header, "")):
        if name is not None:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
    result = subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


@pytest.mark.parametrize(
    "case",
    [
        ("src/nn/dense/a.cpp", '"nn/elementwise/b.h"', "src/nn/elementwise/b.h"),
        ("src/models/run/a.cpp", '"griffin/nn/b.h"', "include/griffin/nn/b.h"),
        ("cli/a.cpp", '"core/b.h"', "src/core/b.h"),
        ("src/ec/cuda/a.cu", "<cuda_runtime.h>"),
        ("include/griffin/a.h", "<string_view>"),
    ],
)
def test_an_include_that_points_down_passes(tmp_path, case):
    assert check(tmp_path, *case) == (0, "")


@pytest.mark.parametrize(
    "case",
    [
        ("src/nn/elementwise/a.cpp", '"nn/dense/b.h"', "src/nn/dense/b.h"),
        ("src/nn/attention/a.cpp", '"../dense/b.h"', "src/nn/dense/b.h"),
        ("src/models/run/a.cpp", '"nn/common/b.h"', "src/nn/common/b.h"),
        ("src/core/a.cpp", "<griffin/ec.h>", "include/griffin/ec.h"),
        ("cli/a.cpp", '"ec/math/b.h"', "src/ec/math/b.h"),
        ("src/ec/run/a.h", "<cuda_runtime.h>"),
        ("include/griffin/a.h", "<fmt/core.h>"),
    ],
)
def test_any_other_is_named_with_its_line(tmp_path, case):
    status, output = check(tmp_path, *case)
    assert status == 1
    assert output.startswith(f"{case[0]}:2: includes {case[1][1:-1]}, but ")


def test_a_new_folder_needs_a_rule(tmp_path):
    status, output = check(tmp_path, "src/new/a.cpp", "<vector>")
    assert status == 1
    assert "src/new/a.cpp: its folder is not in the table" in output
