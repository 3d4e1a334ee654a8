"""Windows together with whose they are and how they ended."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from titra.arrays import Bools, Floats, Ints
from titra.ledger import Ledger
from titra.task import Task
from titra.windows import Windows


@dataclass(frozen=True)
class Cohort:
    task: Task
    windows: Windows
    """Screened for implausible values. A window that the stay's end cut short has unknown doses,
    so that the outcome cannot set the action."""
    stay_ids: NDArray[np.object_]
    patients: Ints
    """Per stay, a number shared by the stays of one patient."""
    adverse: Floats
    """Per stay: 1, 0, or NaN where the outcome is unknown."""
    cut_short: Bools
    """Per stay, whether it ended inside its last window."""
    started: NDArray[np.datetime64] | None = None
    clinicians: Ints | None = None
    """Per window, a number for the clinician in charge; negative where unknown."""
    simulated: bool = False
    ledger: Ledger = field(default_factory=Ledger)

    def __len__(self) -> int:
        return len(self.stay_ids)

    def take(self, stays: Ints) -> Cohort:
        return Cohort(
            self.task,
            self.windows.take(stays),
            self.stay_ids[stays],
            self.patients[stays],
            self.adverse[stays],
            self.cut_short[stays],
            None if self.started is None else self.started[stays],
            None if self.clinicians is None else self.clinicians[self.windows.rows_of(stays)],
            self.simulated,
            self.ledger,
        )

    @staticmethod
    def join(parts: Sequence[Cohort], ledger: Ledger) -> Cohort:
        """The parts' stays one after another. Their notes are added to `ledger`."""
        for part in parts:
            ledger.add_notes(part.ledger)

        def joined(name: str) -> Any:
            columns = [getattr(part, name) for part in parts]
            return None if columns[0] is None else np.concatenate(columns)

        names = ("stay_ids", "patients", "adverse", "cut_short", "started", "clinicians")
        windows = Windows.join([part.windows for part in parts])
        return replace(parts[0], windows=windows, ledger=ledger, **{n: joined(n) for n in names})

    def digest(self) -> str:
        """A hash of the content, whatever kind of file it came from."""
        windows, digest = self.windows, hashlib.sha256()
        arrays = (windows.lengths, windows.values, windows.doses, windows.first_eligible)
        for array in (*arrays, self.patients, self.adverse):
            digest.update(np.nan_to_num(array.astype(np.float32), nan=np.inf).tobytes())
        return digest.hexdigest()
