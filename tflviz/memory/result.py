"""A finished plan: plain data, and the questions that it can answer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tflviz.core import Displayed, InputError, RefusedError, printable
from tflviz.kernels import prepare
from tflviz.model import Model

from . import offline
from .buffers import NEVER, START, Buffer, Needs, columns, live_bytes
from .checker import check_offsets
from .micro import Key

if TYPE_CHECKING:
    from .tail import Estimate

OVERLAP_WARNING = (
    "Outputs overlap their inputs. That is safe only with Micro's reference kernels: with CMSIS-NN, "
    "Xtensa, ESP-NN or other optimized kernels the results can be silently wrong."
)
_TITLES = {
    "micro": "Micro's plan",
    "litert": "LiteRT's plan",
    "optimal": "The optimal plan",
    "overlap": "The overlap plan",
}


class Peak(NamedTuple):
    """The busiest moment."""

    size: int  #: Bytes in use, padding included. What the arena has beyond this is holes.
    moments: tuple[int, ...]  #: Every moment at which that many are in use.


class Plan(Displayed):
    """Where each buffer lies in the arena, and when. `tflviz.plan` makes one."""

    def __init__(
        self,
        model: Model,
        planner: str,
        needs: Needs,
        alignment: int,
        subgraph: int = 0,
        *,
        pinned: dict[Key, int] | None = None,
        carried: bool = False,
        bound: int | None = None,
        problems: Sequence[str] = (),
        overlaps: bool = False,
        called: dict[int, int] | None = None,
        refusal: str | None = None,
    ) -> None:
        self.model, self.planner, self.alignment, self.subgraph = model, planner, alignment, subgraph
        self.buffers, self.moments = tuple(needs.buffers), tuple(needs.moments)
        self.unknown = tuple(needs.unknown)  #: What could not be predicted.
        self.refusal = refusal  #: Why the runtime could not run the model, however large its arena.
        self.carried = carried  #: Whether the offsets come from the model's own metadata.
        self.problems = tuple(problems)  #: What is wrong with the plan that the model carries.
        self.overlaps = overlaps  #: Whether it is safe only with Micro's reference kernels.
        self.called = called or {}  #: LiteRT gives each called subgraph an arena of its own: their sizes.
        self.size = max((b.end + b.padding for b in self.buffers), default=0)
        self.bound = bound  #: For "optimal" and "overlap": a size that no plan of that kind can beat.
        self._tensors = {b.tensor: b for b in self.buffers if b.subgraph == subgraph and b.tensor is not None}
        self.offsets = {tensor: b.offset for tensor, b in self._tensors.items() if b.role != "guess"}
        self._needs, self._pinned = needs, pinned

    @property
    def exact(self) -> bool:
        """Whether the real runtime would give these very numbers. If not, `unknown` says why."""
        return not self.unknown

    @property
    def proved(self) -> bool:
        """Whether the search showed that no smaller plan exists."""
        return self.size == self.bound

    @property
    def title(self) -> str:
        if self.planner == "optimal" and not self.proved:
            return "The best plan found"
        return "The model's own plan" if self.carried else _TITLES[self.planner]

    @cached_property
    def in_use(self) -> tuple[int, ...]:
        """The bytes that buffers and their padding cover at each moment. Shared bytes count once."""
        owners = [b._replace(size=b.size + b.padding) for b in self.buffers if b.alias_of is None]
        live = live_bytes(*columns(owners)).tolist()[-NEVER:]
        live = (live + [0] * len(self.moments))[: len(self.moments)]
        if self._pinned:  # only a pinned plan can put two live buffers on the same bytes
            for moment, covered in _covered(owners, len(live)):
                live[moment] = covered
        return tuple(live)

    @property
    def peak(self) -> Peak:
        size = max(self.in_use, default=self.size)
        return Peak(size, tuple(moment for moment, used in enumerate(self.in_use) if used == size))

    def live(self, moment: int) -> list[Buffer]:
        """The buffers in use at a moment, lowest first."""
        return sorted((b for b in self.buffers if b.first <= moment <= b.last), key=lambda b: b.offset)

    def buffer(self, tensor: int | str) -> Buffer | None:
        """A tensor's buffer, by index or name; None if it lies outside the arena, as constants do."""
        return self._tensors.get(self.model.subgraphs[self.subgraph].find(tensor))

    def overwriter(self, buffer: Buffer) -> Buffer | None:
        """The first later buffer that is written onto any of this one's bytes."""
        later = (b for b in self.buffers if b.first > max(buffer.first, START) and not b.is_view)
        on_top = (b for b in later if max(b.offset, buffer.offset) < min(b.end, buffer.end))
        return min(on_top, key=lambda b: b.first, default=None)

    def overwritten_by(self, tensor: int | str) -> int | None:
        """The first operator whose output, scratch or called subgraph writes over a tensor, or None."""
        buffer = self.buffer(tensor)
        culprit = buffer and self.overwriter(buffer)
        return self.moments[culprit.first].caller if culprit else None

    def when(self, moment: int) -> str:
        """A moment in words, such as "operator 2 (CONV_2D)"."""
        if moment <= START:
            return "the start"
        subgraph, operator, name, caller = self.moments[moment]
        if operator is None:
            return f"the call of subgraph {subgraph} by operator {caller}"
        inside = f" of subgraph {subgraph}" if subgraph != self.subgraph else ""
        return f"operator {operator} ({printable(name, 40)}){inside}"

    def estimate(self, bits: int = 32) -> Estimate:
        """Micro's whole arena on a 32-bit or a 64-bit target: this plan, which is its head, and its tail."""
        from .tail import estimate

        self._require_micro("has a tail to estimate")
        return estimate(prepare(self.model, "micro"), self._needs, self.size, bits)

    def tail(self, bits: int = 32) -> int:
        """An estimate of the bytes that Micro keeps in the arena besides this plan."""
        return self.estimate(bits).tail

    def arena_size(self, bits: int = 32) -> int:
        """The kTensorArenaSize that we recommend. It is an estimate, for the reference kernels."""
        return self.estimate(bits).recommended

    def apply(self) -> Model:
        """A new model that carries this plan, for Micro to follow in place of its own."""
        self._require_micro("can be carried by a model")
        if self.subgraph:
            raise InputError("Micro runs only subgraph 0. Plan that one.")
        pinned = self._pinned or offline.pinnable(self.model, self.buffers)
        faults, overlaps = check_offsets(prepare(self.model, "micro"), pinned)
        if faults:
            raise RefusedError(f"this plan is not safe to carry: {faults[0]}. Use the model as it is.")
        note = f"Planned by tflviz ({self.planner}): {self.size} bytes. " + OVERLAP_WARNING * overlaps
        return offline.with_offsets(self.model, pinned, note.strip())

    def _require_micro(self, what: str) -> None:
        if self.planner == "litert":
            raise InputError(
                f"only a plan for Micro {what}. Use the planner 'micro', 'optimal' or 'overlap'."
            )

    @property
    def summary(self) -> str:
        """The size, and what causes it, in a sentence or two."""
        text = f"{self.title} takes {'' if self.exact else 'about '}{self.size:,} bytes"
        if self.bound is not None:
            text += ", proved the smallest" if self.proved else f"; none can take less than {self.bound:,}"
        size, moments = self.peak
        if not moments or not size:
            return f"{text}."
        others = f" and {len(moments) - 1:,} more" if len(moments) > 1 else ""
        holes = f" The other {self.size - size:,} are holes." if self.size > size else ""
        return f"{text}. The peak is {size:,}, at {self.when(moments[0])}{others}.{holes}"

    @property
    def notes(self) -> list[str]:
        """What else a reader must know, most serious first."""
        notes = [f"The plan in the model is unsafe: {problem}." for problem in self.problems[:3]]
        notes += ["Shown here is what Micro would do without that plan."] * bool(self.problems)
        notes += [OVERLAP_WARNING] * self.overlaps
        if self.refusal:
            notes.append(self.refusal[0].upper() + self.refusal[1:])
        if self.unknown:
            more = f"; and {len(self.unknown) - 3:,} more" if len(self.unknown) > 3 else ""
            notes.append(f"Not predicted: {'; '.join(self.unknown[:3])}{more}.")
        if self.called:
            notes.append(
                f"The subgraphs that it calls have arenas of their own: {sum(self.called.values()):,} bytes."
            )
        return notes

    def to_dict(self) -> dict[str, Any]:
        """The plan as data for JSON."""
        names = "planner size alignment exact unknown refusal carried problems overlaps bound proved called offsets"
        estimates = [self.estimate(bits) for bits in (32, 64) if self.planner != "litert"]
        return {name: getattr(self, name) for name in names.split()} | {
            "peak": {
                "size": self.peak.size,
                "operators": sorted({self.moments[m].caller for m in self.peak.moments}),
            },
            "estimates": {
                e.bits: {"tail": e.tail, "smallest": e.smallest, "recommended": e.recommended}
                for e in estimates
            },
            "buffers": [b._asdict() for b in self.buffers],
        }

    def advice(self) -> str:
        """The recommended kTensorArenaSize in words; nothing for LiteRT, which sizes its arena itself."""
        if self.planner == "litert":
            return ""
        board, host = self.estimate(32), self.estimate(64)
        return (
            f"Estimate: Micro adds a tail of {board.tail:,} bytes on a 32-bit board, so use kTensorArenaSize = "
            f"{board.recommended} (on a 64-bit host {host.tail:,}, and {host.recommended})."
        )

    def table(self, rows: int | None = 40) -> str:
        """The buffers in order of time. Of more than `rows`, the largest."""
        shown = sorted(sorted(self.buffers, key=lambda b: -b.size)[:rows], key=lambda b: (b.first, b.offset))
        lines = [f"{'offset':>11} {'bytes':>11} {'pad':>3}  {'lives':<12} {'tensor':>6}  name"]
        for b in shown:
            life = (
                "never" if b.last == NEVER else f"{'start' if b.first <= START else b.first}-{max(b.last, 0)}"
            )
            tensor = "" if b.tensor is None else f"{b.subgraph}:{b.tensor}" if b.subgraph else b.tensor
            role = f" ({b.role})" if b.role not in ("activation", "scratch") else ""
            lines.append(
                f"{b.offset:>11,} {b.size:>11,} {b.padding:>3}  {life:<12} {tensor:>6}  {printable(b.label, 44)}{role}"
            )
        if len(shown) < len(self.buffers):
            lines.append(f"and {len(self.buffers) - len(shown):,} buffers that are no larger")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self.summary, self.advice(), *self.notes, self.table()]))


def _covered(buffers: Sequence[Buffer], moments: int) -> Iterator[tuple[int, int]]:
    """For each moment, the bytes under at least one live buffer."""
    ordered = sorted(buffers, key=lambda b: b.offset)
    sizes, first, last = columns(ordered)
    starts = np.array([b.offset for b in ordered], np.int64)
    for moment in range(moments):
        live = (first <= moment) & (moment <= last)
        ends = np.maximum.accumulate((starts + sizes)[live])
        fresh = np.maximum(starts[live], np.concatenate([[0], ends[:-1]]))
        yield moment, int(np.maximum(ends - fresh, 0).sum())
