"""Reading the table of stays that goes with a table of events."""

import numpy as np

from titra.arrays import Bools, Ints
from titra.clock import NEVER
from titra.data.columns import Labels, Numbers
from titra.data.parts import READ, with_ids
from titra.data.shelf import Rows
from titra.data.tables import Batch, Table
from titra.data.times import Times
from titra.errors import DataError
from titra.events.grid import step_of
from titra.ledger import Ledger
from titra.task import Task
from titra.windows import MOST_WINDOWS


def read_stays(
    task: Task, table: Table, learning: bool, ids: Labels, times: Times, ledger: Ledger
) -> Rows:
    """One row for each stay that can be windowed. `stay` is its number among the `ids`."""
    needed = ["stay_id", "start", "end", *([task.outcome.adverse] if learning else [])]
    known = [n for n, f in task.features.items() if f.static or n == (task.weight or "weight")]
    optional = ["eligible_from", "treatments_recorded", *known]
    optional += ["patient_id", "clinician_id"] if learning else []
    numbers, patients, clinicians, read = Numbers(task, ledger), Labels(), Labels(), []
    for whole in table.batches(needed, optional, task.data.columns):
        numbers.look(whole, known)
        batch, stay = with_ids(whole, ids(whole, "stay_id"), "Stays without a stay_id", ledger)
        whose = {"patient": patients(batch, "patient_id")}
        whose["clinician"] = clinicians(batch, "clinician_id")
        clock = times(batch, ["start", "end", "eligible_from"])
        read.append({"stay": stay} | whose | clock | _facts(task, batch, numbers))
    if not len(ids):
        raise DataError(f"{table.paths[0]} has no rows with a stay_id.")
    rows = {name: np.concatenate([part[name] for part in read]) for name in read[0]}
    first, agree = _first_rows(rows)
    ledger.note("Repeated rows for a stay, counted once", agree[rows["stay"]].sum() - agree.sum())
    rows = {name: column[first] for name, column in rows.items()}
    keep = _usable(task, rows, agree, ledger)
    return {name: column[keep] for name, column in rows.items()}


def _facts(task: Task, batch: Batch, numbers: Numbers) -> Rows:
    static = [numbers(batch, name, feature) for name, feature in task.features.items()]
    recorded = numbers.flags(batch, "treatments_recorded") == 1
    with np.errstate(over="ignore"):
        return {
            "static": np.array(static, np.float32).T,
            "recorded": recorded | ("treatments_recorded" not in batch.columns),
            "adverse": numbers.outcomes(batch).astype(np.float32),
        }


def _first_rows(rows: Rows) -> tuple[Ints, Bools]:
    """Each stay's first row, and whether its other rows say the same."""
    stay = rows["stay"]
    first = np.unique(stay, return_index=True)[1]
    agree = np.ones(len(first), bool)
    for column in rows.values() if len(first) < len(stay) else ():
        own = column[first[stay]]
        differs = (column != own) & ((column == column) | (own == own))
        agree[stay[differs.reshape(len(stay), -1).any(1)]] = False
    return first, agree


def _usable(task: Task, rows: Rows, agree: Bools, ledger: Ledger) -> Bools:
    start, end, keep = rows["start"], rows["end"], np.ones(len(agree), bool)
    ledger.exclude(READ, 0, len(keep))
    lost = []
    for rule, passes in {
        "Rows for the stay disagree": agree,
        "No start or no end": (start != NEVER) & (end != NEVER),
        "The end is not after the start": end > start,
        f"Longer than {MOST_WINDOWS:,} windows": (end - start) / step_of(task) <= MOST_WINDOWS,
    }.items():
        if removed := int((keep & ~passes).sum()):
            keep &= passes
            ledger.exclude(rule, removed, int(keep.sum()))
            lost.append(f"{rule}: {removed:,}.")
    if not keep.any():
        raise DataError(f"No stay can be used. {' '.join(lost)}")
    return keep
