"""A test with `cuda` in its name needs a GPU. One that needs a missing framework is skipped."""

import os

import pytest
from hypothesis import settings
from kinds import KINDS, load_kind, require_gpu

os.environ["GRIFFIN_TUNING"] = "off"
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # JAX shares the GPU here.

settings.register_profile("quick", max_examples=50, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(params=KINDS)
def kind(request):
    """Each kind of array in turn."""
    return load_kind(request.param)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        require_gpu()
    return request.param
