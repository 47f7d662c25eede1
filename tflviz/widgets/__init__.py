"""The explorer and the labs: controls and selection state, which call the views."""

from .alignment_lab import AlignmentLab
from .arena import ArenaPanel
from .comparison import ComparePanel
from .diagnosis import DiagnosePanel
from .explorer import Explorer, show
from .overflow_lab import OverflowLab
from .quantization_lab import QuantizationLab
from .shape_lab import ShapeLab

__all__ = [
    "AlignmentLab",
    "ArenaPanel",
    "ComparePanel",
    "DiagnosePanel",
    "Explorer",
    "OverflowLab",
    "QuantizationLab",
    "ShapeLab",
    "show",
]
