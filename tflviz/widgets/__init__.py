"""The explorer and the labs: controls and selection state, which call the views."""

from .explorer import Explorer, show
from .quantization_lab import QuantizationLab
from .shape_lab import ShapeLab

__all__ = ["Explorer", "QuantizationLab", "ShapeLab", "show"]
