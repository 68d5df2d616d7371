"""What a call would use on this machine, and why."""

from collections.abc import Sequence
from dataclasses import dataclass

from . import _native
from ._options import integer
from ._types import Error


@dataclass(frozen=True)
class TuningAdvice:
    """About one part of a call. The texts are for people, and their wording may change."""

    part: str
    settings: dict[str, int]
    tuned: bool  # Whether any of the settings comes from the tuning file.
    reason: str


def tuning_advice(
    operation: str,
    size: int | Sequence[int],
    *,
    device: str = "cpu",
    dtype: str = "float32",
    host_operands: bool = False,
) -> list[TuningAdvice]:
    """The settings that `device` would use for each part of a call, and where they come from.

    For "public_keys", "multiply" and "tweak_add", `size` is the rows, and `host_operands` says that
    a GPU is fed from the host's memory. For "matmul", "linear", "ffn" and "swiglu_mlp" it is
    (rows, depth, columns), and `dtype` is the operands' type. `griffin tune` does the measuring.
    """
    is_curve = operation in ("public_keys", "multiply", "tweak_add")
    if is_curve and not isinstance(size, Sequence):
        rows = integer("size", size)
        parts = _native.curve_advice(operation, rows, str(device), bool(host_operands))
    elif not is_curve and isinstance(size, Sequence) and len(size) == 3:
        rows, depth, columns = (integer("size", side) for side in size)
        type_name = str(dtype).removeprefix("torch.")
        parts = _native.dense_advice(operation, rows, depth, columns, type_name, str(device))
    else:
        raise Error(
            f"tuning_advice: {operation!r} with size {size} is neither a curve operation with its "
            "rows, nor a dense one with (rows, depth, columns)"
        )
    return [TuningAdvice(*part) for part in parts]
