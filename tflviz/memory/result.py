"""A finished plan: plain data, and the questions that it can answer."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from tflviz.core import Displayed
from tflviz.model import Model

from .buffers import START, Buffer, Moment, Needs


class Plan(Displayed):
    """Where each buffer lies in the arena, and when."""

    def __init__(
        self,
        model: Model,
        planner: str,
        needs: Needs,
        alignment: int,
        subgraph: int = 0,
        *,
        carried: bool = False,
        problems: Sequence[str] = (),
    ) -> None:
        self.model, self.planner, self.alignment, self.subgraph = model, planner, alignment, subgraph
        self.buffers: tuple[Buffer, ...] = tuple(needs.buffers)
        self.moments: tuple[Moment, ...] = tuple(needs.moments)
        self.unknown = tuple(needs.unknown)  #: What could not be predicted.
        self.carried, self.problems = carried, tuple(problems)
        self.size = max((b.end + b.padding for b in self.buffers), default=0)
        self.offsets = {
            b.tensor: b.offset for b in self.buffers if b.subgraph == subgraph and b.tensor is not None
        }

    @property
    def exact(self) -> bool:
        return not self.unknown

    @cached_property
    def _by_tensor(self) -> dict[int | None, Buffer]:
        return {b.tensor: b for b in self.buffers if b.subgraph == self.subgraph}

    def overwriter(self, buffer: Buffer) -> Buffer | None:
        """The first later buffer that is written onto any of this one's bytes."""
        later = (b for b in self.buffers if b.first > max(buffer.first, START) and not b.is_view)
        return min(
            (b for b in later if b.offset < buffer.end and buffer.offset < b.end),
            key=lambda b: b.first,
            default=None,
        )

    def overwritten_by(self, tensor: int | str) -> int | None:
        """The first operator whose output, scratch or called subgraph writes over a tensor, or None."""
        buffer = self._by_tensor.get(self.model.subgraphs[self.subgraph].find(tensor))
        culprit = buffer and self.overwriter(buffer)
        return self.moments[culprit.first].caller if culprit else None

    def __repr__(self) -> str:
        return f"{self.planner} plan: {len(self.buffers):,} buffers in {self.size:,} bytes"
