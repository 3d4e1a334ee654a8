"""A data folder that has been read, as parts of a bounded size that each hold whole stays."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from titra.arrays import Ints
from titra.cohort import Cohort
from titra.data.columns import ABSENT, blank
from titra.data.tables import Batch
from titra.ledger import Ledger

Part = Callable[[], Cohort]
"""Makes some stays' windows, with a ledger of their own. It can be sent to another process.
Its patients are numbered across all parts, or ABSENT."""

PART_CELLS = 2_000_000
READ = "Stays in the data"


@dataclass(frozen=True)
class Parts:
    count: int
    jobs: Iterator[Part]
    ids: list[str]
    ids_are_text: bool
    """Whether the file's own type for them says so, whatever they look like."""


def with_ids(batch: Batch, stay: Ints, reason: str, ledger: Ledger) -> tuple[Batch, Ints]:
    """The rows that belong to a stay. The others are counted, unless they are blank."""
    known = stay != ABSENT
    if not known.all():
        ledger.note(reason, (~blank(batch.where(~known))).sum())
    return batch.where(known), stay[known]
