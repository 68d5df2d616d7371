"""The kinds of array that Griffin takes: a framework on a device."""

import functools
import importlib
import os

import ml_dtypes  # noqa: F401  It gives NumPy its bfloat16.
import numpy as np
import pytest

import griffin

KINDS = ["numpy", "torch", "jax", "torch_cuda", "cupy_cuda", "jax_cuda"]


def skip_gpu_test(reason):
    if os.environ.get("GRIFFIN_REQUIRE_GPU") == "1":
        pytest.fail(reason)
    pytest.skip(reason)


def require_gpu():
    if "cuda:0" not in griffin.devices():
        skip_gpu_test("there is no GPU")


class Kind:
    """`put` copies a NumPy array to this kind, and `get` copies one back."""

    mutable = True

    def __init__(self, module, on_gpu):
        self.module = module
        self.on_gpu = on_gpu

    def put(self, array):
        return self.module.array(array)

    def get(self, array):
        return array.get() if self.on_gpu else array

    def holds(self, array):
        return type(array) is type(self.put(np.zeros(1, np.uint8))) and (
            array.__dlpack_device__()[0] == (2 if self.on_gpu else 1)
        )


class Torch(Kind):
    def put(self, array):
        if array.dtype.name == "bfloat16":
            return self.put(array.view(np.int16)).view(self.module.bfloat16)
        return self.module.tensor(array.copy(), device="cuda" if self.on_gpu else "cpu")

    def get(self, array):
        if array.dtype == self.module.bfloat16:
            return self.get(array.view(self.module.int16)).view("bfloat16")
        return array.cpu().numpy()


class Jax(Kind):
    mutable = False

    def put(self, array):
        device = self.module.devices("gpu" if self.on_gpu else "cpu")[0]
        return self.module.device_put(array.copy(), device)

    def get(self, array):
        return np.asarray(array)


@functools.cache
def load_kind(name):
    framework, _, on_gpu = name.partition("_")
    if on_gpu:
        require_gpu()
    try:
        module = importlib.import_module(framework)
    except ModuleNotFoundError:
        (skip_gpu_test if on_gpu else pytest.skip)(f"{framework} is not installed")
    return {"torch": Torch, "jax": Jax}.get(framework, Kind)(module, bool(on_gpu))
