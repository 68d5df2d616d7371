"""The types that the package and its native module share."""

from typing import Any, Protocol, TypeAlias, TypeVar


class Error(ValueError, RuntimeError):
    """A wrong argument, or a failure of a device. It never shows a private key.

    It is what NumPy raises for a wrong shape, and also what PyTorch does.
    """

    __module__ = "griffin"


class Array(Protocol):
    """An array that speaks DLPack, such as NumPy's, PyTorch's, CuPy's or JAX's."""

    def __dlpack__(self) -> object: ...


ArrayT = TypeVar("ArrayT", bound=Array)

# For where the framework is known only at run time.
AnyArray: TypeAlias = Any
