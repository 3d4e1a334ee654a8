"""Decisions, many at a time, and the reasons to defer."""

from dataclasses import dataclass
from enum import IntFlag, auto
from functools import cache

from titra.actions import NONE
from titra.arrays import Bools, Floats, Ints


class Reason(IntFlag):
    UNIMPORTANT_STATE = auto()
    UNSUPPORTED_STATE = auto()
    OUT_OF_DISTRIBUTION = auto()
    INSUFFICIENT_DATA = auto()
    BEYOND_HORIZON = auto()
    NOT_ELIGIBLE = auto()
    SAFETY_RULE = auto()
    INSUFFICIENT_EVIDENCE = auto()


@cache
def reason_names(reasons: int) -> tuple[str, ...]:
    return tuple(str(reason.name).lower() for reason in Reason(reasons))


@dataclass(frozen=True)
class Decisions:
    """One entry per window asked about: the advice for the window that follows it."""

    state: Ints
    """NONE where the data cannot place the patient."""
    action: Ints
    """NONE where deferring."""
    candidate: Ints
    """The action that only the model's verdict withholds; else NONE."""
    reasons: Ints
    """`Reason` flags."""
    value: Floats
    """(decisions, 4): estimate, low, high and the clinicians' value; NaN without a state."""

    def __len__(self) -> int:
        return len(self.state)

    @property
    def defer(self) -> Bools:
        return self.action == NONE
