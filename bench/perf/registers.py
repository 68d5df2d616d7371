"""Checks the hot kernels' registers and spills on Hopper, which needs neither a GPU nor a clock."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import PerfError


@dataclass(frozen=True)
class Budget:
    kernel: str  # A pattern within the mangled name. Every instance of a template must keep to it.
    registers: int
    spilled_bytes: int = 0


# With more registers, fewer threads than a kernel is designed for would be resident.
# cmake/kernel_reports.cmake lists their files.
BUDGETS = [
    Budget("fixed_base_kernel.*GlobalTableReader", 128),
    Budget("fixed_base_kernel.*SharedTableReader", 128, 32),  # Only the narrowest window runs it.
    Budget("constant_time_fixed_base_kernel", 128),
    Budget("constant_time_variable_base_kernel", 168, 256),  # An array of public values.
    Budget("scalar_per_row_kernel", 128),
    Budget("shared_scalar_kernel", 128),
    Budget("hopper.*gemm_kernel", 168),
    Budget("hopper.*fitted_kernel", 168),
    Budget("cuda.*gemv_kernel", 128),
    Budget("hopper.*gemv_kernel", 200),
    Budget("hopper_attention", 168),
]

ENTRY = re.compile(r"Compiling entry function '(\w+)' for 'sm_(\w+)'")
USAGE = re.compile(
    r"(\d+) bytes stack frame, (\d+) bytes spill stores.*?Used (\d+) registers", re.S
)


@dataclass(frozen=True)
class Usage:
    kernel: str
    registers: int
    spilled_bytes: int  # Or the stack frame if that is larger: an array in it costs the same.


def parse_report(text: str) -> list[Usage]:
    pieces = ENTRY.split(text)[1:]
    usages = []
    for kernel, target, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        if target not in ("90", "90a"):
            continue
        found = USAGE.search(body)
        if found is None:
            raise PerfError(f"the compiler's report does not give the registers of {kernel}")
        stack, spilled, registers = map(int, found.groups())
        usages.append(Usage(kernel, registers, max(stack, spilled)))
    return usages


def check_budget(budget: Budget, usages: Sequence[Usage]) -> bool:
    instances = [usage for usage in usages if re.search(budget.kernel, usage.kernel)]
    if not instances:
        print(f"FAILED  {budget.kernel}: it is not in the compiler's reports")
        return False
    over = [
        usage
        for usage in instances
        if usage.registers > budget.registers or usage.spilled_bytes > budget.spilled_bytes
    ]
    registers = max(usage.registers for usage in instances)
    spilled = max(usage.spilled_bytes for usage in instances)
    print(
        f"{'FAILED' if over else 'ok':<8}{budget.kernel}: {registers} of {budget.registers} "
        f"registers, {spilled} of {budget.spilled_bytes} bytes spilled"
    )
    for usage in over:
        print(f"        in {usage.kernel}")
    return not over


def check_registers(build: Path) -> bool:
    reports = sorted(build.glob("src/**/*.cu.o.report"))
    if not reports:
        raise PerfError(f"{build} has no compiler's reports. Build it with: make build CUDA=on")
    usages = [usage for path in reports for usage in parse_report(path.read_text(errors="replace"))]
    outcomes = [check_budget(budget, usages) for budget in BUDGETS]
    return all(outcomes)
