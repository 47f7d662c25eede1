"""Pure functions from results to pictures. Importing this package loads neither matplotlib nor ipywidgets."""

from .picture import Picture, beside, stack

__all__ = ["Picture", "beside", "stack"]
