"""Checks that includes point one way, as docs/architecture.md describes.

Usage: python3 scripts/check_includes.py [ROOT]
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A layer is a path prefix, and a file belongs to the longest one that it starts with. These are the
# public headers: core's are all that the others leave.
CORE_API = "include/griffin/"
EC_API = "include/griffin/ec"
NN_API = "include/griffin/nn"
MODELS_API = "include/griffin/models"
TUNING_API = "include/griffin/tuning.h"
PUBLIC = {CORE_API, EC_API, NN_API, MODELS_API, TUNING_API}
C_API = {"include/griffin/griffin.h", "include/griffin/c/"}

CORE = {CORE_API, "src/core/"}
EC = CORE | {EC_API, TUNING_API, "src/ec/math/"}
NN = CORE | {NN_API, TUNING_API, "src/nn/common/"}
MODELS = CORE | {NN_API, MODELS_API, "src/models/io/"}

# What each layer may include besides itself. Tests, benchmarks and tuners may include anything.
MAY_INCLUDE: dict[str, set[str]] = {
    CORE_API: set(),
    EC_API: {CORE_API},
    NN_API: {CORE_API},
    MODELS_API: {CORE_API, NN_API},
    TUNING_API: {CORE_API, EC_API},
    **dict.fromkeys(C_API, C_API),
    "src/core/": CORE,
    "src/ec/math/": EC,
    "src/ec/ops/": EC,
    "src/ec/cpu/": EC | {"src/ec/ops/"},
    "src/ec/cuda/": EC | {"src/ec/ops/"},
    "src/ec/run/": EC | {"src/ec/ops/", "src/ec/cpu/", "src/ec/cuda/"},
    "src/ec/": EC | {"src/ec/ops/", "src/ec/run/"},
    "src/nn/common/": NN,
    "src/nn/elementwise/": NN,
    "src/nn/reductions/": NN,
    "src/nn/attention/": NN,
    "src/nn/sampling/": NN | {"src/nn/reductions/"},
    "src/nn/dense/": NN | {"src/nn/elementwise/"},
    "src/models/io/": MODELS,
    "src/models/arch/": MODELS,
    "src/models/run/": MODELS | {"src/models/arch/"},
    "src/models/engine/": MODELS | {"src/models/arch/", "src/models/run/"},
    "src/models/": MODELS | {"src/models/arch/", "src/models/run/", "src/models/engine/"},
    "src/capi/": PUBLIC | C_API | CORE,
    "python/": PUBLIC,
    "cli/": PUBLIC | CORE | {"bench/", "tune/"},
    "examples/": PUBLIC | C_API | CORE | {"bench/"},
    "gcu/": CORE,
}
LAYERS = {*MAY_INCLUDE, "bench/", "tune/"}
CHECKED_FOLDERS = ("include", "src", "python", "cli", "examples", "gcu")

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
CUDA_TOOLKIT = re.compile(r"cuda|cublas|cub/|cooperative_groups|nvml")
STANDARD_LIBRARY = re.compile(r"[a-z_]+|std(def|int)\.h")


def layer_of(path: str) -> str | None:
    return max((layer for layer in LAYERS if path.startswith(layer)), key=len, default=None)


def resolve(root: Path, source: Path, name: str) -> str | None:
    """The project's file that `name` means, from the root, or None for another library's."""
    for folder in (source.parent, root / "include", root / "src", root):
        if (folder / name).is_file():
            return os.path.relpath(folder / name, root)
    return None


def find_fault(path: str, layer: str, name: str, target: str | None) -> str | None:
    if target is not None:
        allowed = MAY_INCLUDE[layer] | {layer}
        if layer_of(target) not in allowed:
            return f"{layer} may include only {', '.join(sorted(allowed))}"
    elif layer in PUBLIC | C_API and not STANDARD_LIBRARY.fullmatch(name):
        return "a public header may include no library but the standard one"
    elif CUDA_TOOLKIT.match(name) and "/cuda/" not in path:
        return "only a cuda/ folder may include the CUDA toolkit"
    return None


def check_file(root: Path, source: Path) -> Iterator[str]:
    path = source.relative_to(root).as_posix()
    layer = layer_of(path)
    if layer is None:
        yield f"{path}: its folder is not in the table of scripts/check_includes.py"
        return
    for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), 1):
        if match := INCLUDE.match(line):
            name = match[1]
            if fault := find_fault(path, layer, name, resolve(root, source, name)):
                yield f"{path}:{number}: includes {name}, but {fault}"


def main() -> int:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[1]).resolve()
    faults = [
        fault
        for folder in CHECKED_FOLDERS
        for source in sorted((root / folder).rglob("*"))
        if source.suffix in (".h", ".c", ".cpp", ".cuh", ".cu")
        for fault in check_file(root, source)
    ]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
