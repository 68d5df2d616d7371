"""The types that the package and its native module share."""

import enum
from typing import Any, Protocol, TypeAlias, TypeVar


class ErrorCode(enum.IntEnum):
    """The kind of a failure, with the numbers of the C++ library's `griffin::ErrorCode`."""

    INVALID_ARGUMENT = 1  # The call is wrong: a shape, a type, a value out of range.
    UNSUPPORTED = 2  # The input is valid, but Griffin does not implement it.
    INVALID_DATA = 3  # A file is damaged, or is not in the format that it should be.
    IO = 4  # A file could not be opened, read, written or downloaded.
    OUT_OF_MEMORY = 5  # On the host or on a GPU.
    DEVICE_UNAVAILABLE = 6  # There is no such GPU, or no driver or library that can run it.
    DEVICE_FAILURE = 7  # A CUDA call or a kernel failed.
    CHECK_FAILED = 8  # A result failed Griffin's own check of it.


class Error(ValueError, RuntimeError):
    """A wrong argument, or a failure of a device. It never shows a private key.

    It is what NumPy raises for a wrong shape, and also what PyTorch does. `code` tells the
    kinds of failure apart.
    """

    __module__ = "griffin"

    def __init__(self, *args: object, code: int = ErrorCode.INVALID_ARGUMENT) -> None:
        super().__init__(*args)
        self.code = ErrorCode(code)


class Array(Protocol):
    """An array that speaks DLPack, such as NumPy's, PyTorch's, CuPy's or JAX's."""

    def __dlpack__(self) -> object: ...


ArrayT = TypeVar("ArrayT", bound=Array)

# For where the framework is known only at run time.
AnyArray: TypeAlias = Any
# An argument that is passed on as it came, or the result of the call that took it.
Passed: TypeAlias = Any
