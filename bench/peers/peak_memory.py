#!/usr/bin/env python3
"""Loads a model, fills its first KV cache, and prints the peak bytes that this added on its device.

It is a process of its own, so that no peer's memory is counted, nor reused. On a GPU, the bare CUDA
context is left out, and the free memory is sampled as often as Python can.
"""

import argparse
import ctypes
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import griffin


def peak_on_cpu(work: Callable[[], object]) -> int:
    def kibibytes(field: str) -> int:
        return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    before = kibibytes("VmRSS")
    work()
    return (kibibytes("VmHWM") - before) * 1024


def peak_on_gpu(work: Callable[[], object], index: int) -> int:
    driver = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: object) -> None:
        if status := getattr(driver, function)(*arguments):
            raise RuntimeError(f"{function} failed with status {status}")

    def free_bytes() -> int:
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        return free.value

    context = ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), index)
    call("cuCtxSetCurrent", context)
    before = least = free_bytes()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(work)
        while not running.done():
            least = min(least, free_bytes())
        _model = running.result()
    return before - min(least, free_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("folder", "device", "dtype"):
        parser.add_argument(name)
    arguments = parser.parse_args()

    def work() -> griffin.Model:
        model = griffin.load(arguments.folder, device=arguments.device, dtype=arguments.dtype)
        model.generate([0] * (model.cache_usage().tokens - 4), 4)
        return model

    if arguments.device == "cpu":
        print(peak_on_cpu(work))
    else:
        print(peak_on_gpu(work, int(arguments.device.partition(":")[2] or 0)))


if __name__ == "__main__":
    main()
