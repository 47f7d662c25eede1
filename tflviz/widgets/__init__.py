"""The explorer and the labs: controls and selection state, which call the views."""

from .explorer import Explorer, show

__all__ = ["Explorer", "show"]
