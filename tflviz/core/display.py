"""How a result shows itself in a notebook."""

from typing import Any


class Displayed:
    """A result that prints as its `__str__`, and in a notebook as the picture that `views` has for it."""

    __slots__ = ()

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, Any]:
        from tflviz.views.display import mimebundle  # lazy: computing never needs the views

        return mimebundle(self)
