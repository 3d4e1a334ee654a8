"""What a stranger's tables seem to hold, judged by the names and by a sample of the cells."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from math import isnan

import numpy as np
import pyarrow as pa

from titra import cells
from titra.data.columns import as_text, distinct
from titra.data.tables import Batch, Table, key_of
from titra.errors import DataError
from titra.schema import did_you_mean

MOST_CATEGORIES = 12
_SAMPLE = 2000
_STAY = "icustay_id icustayid icu_stay_id patientunitstayid admissionid hadm_id admission_id"
_PATIENT = "subject_id patientid uniquepid person_id pat_id mrn patient"
_USUAL_NAMES = {
    "stay_id": f"{_STAY} encounter_id encounter visit_id visit csn case_id stay traj id",
    "patient_id": _PATIENT,
    "clinician_id": "provider_id attending_id caregiver_id",
    "window": "bloc step timestep time_step window_index period t day",
    "start": "intime admittime start_time starttime admitted admission_time",
    "end": "outtime dischtime end_time endtime discharged discharge_time",
    "time": "charttime timestamp datetime event_time starttime start_time measuredat",
    "code": "itemid item_id item variable variable_name concept_id label name",
    "value": "valuenum numeric_value variable_value result amount",
    "unit": "valueuom uom units amountuom",
    "end_time": "endtime stop_time stoptime",
    "available_time": "storetime result_time",
}
_ROLES = {
    "windows": (("stay_id", "window"), ("patient_id", "clinician_id")),
    "stays": (("stay_id", "start", "end"), ("patient_id", "clinician_id")),
    "events": (("stay_id", "time", "code", "value"), ("unit", "end_time", "available_time")),
}


@dataclass(frozen=True)
class Hints:
    """What the user has said, which comes before any guess."""

    step: str = "4h"
    outcome: str | None = None
    treatments: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Variable:
    """A column, or the events of one code."""

    name: str
    is_code: bool = False
    sample: Counter[str] = field(default_factory=Counter)
    """Some of its cells that are not empty."""
    count: int = 0
    units: Counter[str] = field(default_factory=Counter)
    lasts: bool = False
    """Whether some of its events have an end time."""
    varies: bool = False
    """Whether it changes within a stay."""

    @property
    def numbers(self) -> list[float]:
        """The sample's distinct values, if nine in ten of its cells are numbers."""
        read = {cell: cells.number(cell, ".,")[0] for cell in self.sample}
        known = {cell: value for cell, value in read.items() if not isnan(value)}
        numeric = sum(self.sample[cell] for cell in known) >= 0.9 * self.sample.total()
        return sorted(set(known.values())) if numeric else []

    @property
    def categories(self) -> list[str]:
        """Its labels, if it has a few, and none so rare that it could be free text."""
        labels = sorted({cells.tidy(cell): cell for cell in self.sample}.values())
        few = len(labels) <= min(MOST_CATEGORIES, max(2, self.sample.total() // 3))
        return labels if few and not self.numbers else []

    def see(self, column: pa.Array) -> None:
        self.count += len(column)
        if self.sample.total() < _SAMPLE:
            known = column.drop_null()
            some = known.take(np.arange(0, len(known), len(known) // _SAMPLE + 1))
            labels = map(cells.label, as_text(some).to_pylist())
            self.sample.update(text for text in labels if text.casefold() not in cells.MISSING)


def find_roles(name: str, table: Table, given: Mapping[str, str]) -> dict[str, str]:
    """The table's column for each of Titra's own."""
    header, (needed, optional) = {key_of(c): c for c in table.files[0].header}, _ROLES[name]
    roles: dict[str, str] = {}
    for role in (*needed, *optional):
        usual = f"{_USUAL_NAMES[role]} {'patient_id ' + _PATIENT if role == 'stay_id' else ''}"
        names = [key_of(given[role]), role] if role in given else [role, *usual.split()]
        free = [header[key] for key in names if key in header and header[key] not in roles.values()]
        if free:
            roles[role] = free[0]
        elif role in needed:
            hint = did_you_mean(names[0], header.values())
            raise DataError(
                f"Which column of {table.paths[0]} is `{role}`?{hint} Say: --column {role}=NAME"
            )
    return roles


def survey_columns(table: Table, stay_id: str) -> dict[str, Variable]:
    """Each column, from the first rows of the first file."""
    file = table.files[0]
    variables = {name: Variable(name) for name in file.header if name.strip()}
    for batch in islice(file.batches({name: name for name in variables}), 4):
        stay = distinct(batch.columns[stay_id])[1]
        order = np.argsort(stay, kind="stable")
        for name, variable in variables.items():
            variable.see(batch.columns[name])
            found, place = distinct(batch.columns[name])
            known = order[place[order] < len(found) - 1]
            changes = (np.diff(stay[known]) == 0) & (np.diff(place[known]) != 0)
            variable.varies |= bool(changes.any())
    return variables


def survey_codes(table: Table, roles: Mapping[str, str]) -> list[Variable]:
    """Each event code, the commonest first."""
    variables: dict[str, Variable] = {}
    for batch in table.batches(["code", "value"], ["unit", "end_time"], roles, ["code", "unit"]):
        units, unit = distinct(batch.columns.get("unit", pa.nulls(len(batch))))
        ends = batch.columns.get("end_time", pa.nulls(len(batch)))
        for code, rows in _by_code(batch):
            variable = variables.setdefault(code.casefold(), Variable(code, True, varies=True))
            variable.see(batch.columns["value"].take(rows))
            variable.lasts |= ends.take(rows).null_count < len(rows)
            for index, count in zip(*np.unique(unit[rows], return_counts=True), strict=True):
                variable.units[cells.label(units[index])] += int(count)
    return sorted((v for v in variables.values() if v.name), key=lambda v: (-v.count, v.name))


def slug(name: str) -> str:
    """A name that needs no quotes in a task file."""
    text = re.sub(r"[^a-z0-9]+", "_", key_of(name)).strip("_")[:60]
    return text if text[:1].isalpha() else f"x_{text}".rstrip("_")


def _by_code(batch: Batch) -> Iterator[tuple[str, np.ndarray]]:
    found, place = distinct(batch.columns["code"])
    order = np.argsort(place, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(place[order])) + 1):
        yield cells.label(found[place[rows[0]]]), rows
