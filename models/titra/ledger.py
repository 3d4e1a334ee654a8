"""An account of what happened to the input: stays lost to each rule, and values set aside."""

from typing import SupportsInt

from pydantic import BaseModel, Field

SMALLEST_COUNT = 11
"""No count of patients below this is stored or shown, and no state pools fewer."""


def shown(count: int) -> str:
    """A count as it may leave the hospital."""
    return f"<{SMALLEST_COUNT}" if 0 < count < SMALLEST_COUNT else f"{count:,}"


class Exclusion(BaseModel):
    rule: str
    removed: int
    remaining: int


class Ledger(BaseModel):
    attrition: list[Exclusion] = Field(default_factory=list)
    notes: dict[str, int] = Field(default_factory=dict)
    """Rows, values or decisions that were set aside, changed or left unmapped, by the reason."""

    def exclude(self, rule: str, removed: int, remaining: int) -> None:
        self.attrition.append(Exclusion(rule=rule, removed=removed, remaining=remaining))

    def note(self, reason: str, count: SupportsInt) -> None:
        if count:
            self.notes[reason] = self.notes.get(reason, 0) + int(count)

    def add_notes(self, other: Ledger) -> None:
        for reason, count in other.notes.items():
            self.note(reason, count)
