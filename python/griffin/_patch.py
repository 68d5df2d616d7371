"""griffin.patch, less what needs PyTorch and transformers, which is in _transformers/."""

import collections
import dataclasses
import sys

from ._options import wrong_type
from ._types import Error, ErrorCode


@dataclasses.dataclass(frozen=True)
class PatchReport:
    """What `patch` did, by the names of the model's modules. Print it for a summary."""

    replaced: dict[str, str]
    """The operator that now serves each of these."""
    left: dict[str, str]
    """Why each of these keeps its own code."""

    def __str__(self) -> str:
        lines = []
        for title, modules in (("Replaced", self.replaced), ("Left", self.left)):
            groups = collections.defaultdict(list)
            for name, what in modules.items():
                groups[what].append(name or "the model")
            for what, (first, *others) in groups.items():
                more = f" and {len(others)} more" if others else ""
                lines.append(f"{title} {first}{more}: {what}")
        return "\n".join(lines)


def patch(model: object) -> PatchReport:
    """Puts Griffin's MLP, norms, RoPE and attention into a model of transformers, in place.

    The weights stay where they are, and are not copied. Each layer decides again at every call,
    and runs its own code whenever Griffin could change its meaning: for a gradient, under
    autocast, or past a hook, an adapter or a quantised layer.
    """
    transformers, torch = sys.modules.get("transformers"), sys.modules.get("torch")
    if transformers is None or torch is None or not isinstance(model, torch.nn.Module):
        raise wrong_type("patch: model", model, "a model of transformers")
    if int(transformers.__version__.partition(".")[0]) < 5:
        message = f"patch: transformers is {transformers.__version__}, but must be 5 or newer"
        raise Error(message, code=ErrorCode.UNSUPPORTED)
    from ._transformers import patch_model

    return PatchReport(*patch_model(model))
