"""A data folder of either shape, as a cohort or in parts."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from titra.arrays import Ints
from titra.cohort import Cohort
from titra.data.columns import ABSENT
from titra.data.parts import Parts
from titra.data.provenance import Provenance
from titra.data.shelf import Shelf
from titra.data.tables import Table
from titra.data.timed import read_timed
from titra.data.windowed import read_windows
from titra.errors import DataError
from titra.ledger import Ledger
from titra.task import Task


def read_cohort(task: Task, data: Path) -> Cohort:
    """The stays in the order of their ids, so that the order of the rows changes nothing."""
    provenance = Provenance.read(data)
    ledger = provenance.ledger
    with open_parts(task, data, ledger, learning=True) as parts:
        cohort = Cohort.join([job() for job in parts.jobs], ledger)
    order = sorted(range(len(cohort)), key=lambda stay: (len(parts.ids[stay]), parts.ids[stay]))
    if order != list(range(len(cohort))):
        cohort = cohort.take(np.array(order))
    _note_what_is_never_known(cohort)
    alone = cohort.patients == ABSENT
    ledger.note("Stays without a patient_id, each taken as a patient of its own", alone.sum())
    clinicians = cohort.clinicians
    known = clinicians is not None and (clinicians != ABSENT).any()
    return replace(
        cohort,
        patients=_in_order(np.where(alone, ABSENT - np.arange(len(alone)), cohort.patients)),
        clinicians=clinicians if known else None,
        simulated=provenance.simulated,
    )


@contextmanager
def open_parts(task: Task, data: Path, ledger: Ledger, learning: bool) -> Iterator[Parts]:
    """Read the tables through once. Only `learning` needs the outcome and the patients."""
    tables = find_tables(data)
    with closing(Shelf()) as shelf:
        if "windows" in tables:
            yield read_windows(task, tables["windows"], learning, shelf, ledger)
        else:
            yield read_timed(task, tables["stays"], tables["events"], learning, shelf, ledger)


def find_tables(data: Path) -> dict[str, Table]:
    """`windows`, or `stays` and `events`. A single file of any name is a table of windows."""
    if not data.exists():
        raise DataError(f"{data} does not exist. Give the folder that holds the tables.")
    if not data.is_dir():
        if data.name.casefold().startswith(("stays.", "events.")):
            raise DataError(f"Stays and events are read together: give their folder, {data.parent}")
        return {"windows": Table.at(data)}
    found = {name: Table.find(data, name) for name in ("windows", "stays", "events")}
    tables = {name: table for name, table in found.items() if table}
    if ("windows" in tables) == ("stays" in tables and "events" in tables):
        raise DataError(
            f"{data} must hold either `windows`, or `stays` and `events`; it has "
            f"{' and '.join(f'`{name}`' for name in tables) or 'none of them'}. Each is a file "
            "such as windows.csv, windows.csv.gz or windows.parquet, or a folder of such files."
        )
    return tables


def _in_order(labels: Ints) -> Ints:
    """Numbers from 0, in the order in which the labels first appear."""
    _, first, place = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[place]


def _note_what_is_never_known(cohort: Cohort) -> None:
    task, windows = cohort.task, cohort.windows
    for name, unknown in zip(task.features, np.isnan(windows.values).all(0).flat, strict=False):
        cohort.ledger.note(f"Never known, in any of the stays: {name}", int(unknown) * len(cohort))
    for name, given in zip(task.treatments, (windows.doses > 0).any(0).flat, strict=True):
        cohort.ledger.note(f"Never given, in any of the stays: {name}", int(~given) * len(cohort))
