"""Questions about models, runs and numbers. Each answer is plain data that prints well."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .alignment import Packing
from .calibration import Grid, by_channel, calibrate, sqnr_db
from .float_fields import float_fields
from .headroom import Headroom

if TYPE_CHECKING:
    from .comparison import compare
    from .deployment import check
    from .diagnosis import diagnose
    from .difference import Difference
    from .explanation import Explanation
    from .mistakes import Mistake, find_mistake, usual_mistakes
    from .resizing import resize

# Loaded on first use, so that each question pays only for its own code.
_LAZY = {
    "Difference": "difference",
    "Explanation": "explanation",
    "Mistake": "mistakes",
    "find_mistake": "mistakes",
    "usual_mistakes": "mistakes",
    "check": "deployment",
    "compare": "comparison",
    "diagnose": "diagnosis",
    "resize": "resizing",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(f".{_LAZY[name]}", __name__), name)
    raise AttributeError(f"module 'tflviz.analysis' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})


__all__ = [
    "Difference",
    "Explanation",
    "Grid",
    "Headroom",
    "Mistake",
    "Packing",
    "by_channel",
    "calibrate",
    "check",
    "compare",
    "diagnose",
    "find_mistake",
    "float_fields",
    "resize",
    "sqnr_db",
    "usual_mistakes",
]
