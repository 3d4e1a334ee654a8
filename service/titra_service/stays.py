"""A stay as it is both scored and recorded: its windows, packed."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from titra.task import Task
from titra.windows import Windows

FLOAT = np.dtype("<f4")


class Stay(Struct, gc=False):
    stay_id: str
    windows: int
    inputs: bytes
    """A row per window: the task's columns, then its treatments."""
    first_eligible: int = 0
    warnings: tuple[str, ...] = ()


def pack(stay_ids: Sequence[str], windows: Windows, warnings: Sequence[str] = ()) -> list[Stay]:
    rows = np.concatenate([windows.values, windows.doses], axis=1, dtype=FLOAT)
    parts = (windows.starts.tolist(), windows.lengths.tolist(), windows.first_eligible.tolist())
    return [
        Stay(stay_id, length, rows[start : start + length].tobytes(), first, tuple(warnings))
        for stay_id, start, length, first in zip(stay_ids, *parts, strict=True)
    ]


def unpack(stays: Sequence[Stay], task: Task) -> Windows:
    columns = len(task.columns)
    cells = np.frombuffer(b"".join([stay.inputs for stay in stays]), FLOAT)
    rows = cells.reshape(-1, columns + len(task.treatments))
    lengths, first = np.array([(stay.windows, stay.first_eligible) for stay in stays]).T
    return Windows(lengths, np.ascontiguousarray(rows[:, :columns]), rows[:, columns:], first)
