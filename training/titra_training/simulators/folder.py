"""A simulated cohort as a data folder."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from titra.data.provenance import Provenance
from titra_training.simulators.ward import Ward

_FIRST_DAY = np.datetime64("2015-01-01T00:00", "m").astype(np.int64)
_DAY = 24 * 60


def write_folder(ward: Ward, folder: Path, source: str, seed: int) -> int:
    """Write `stays`, `events` and the label that says they are simulated. Returns the events."""
    Provenance(simulated=True, source=source).write(folder)
    zero, record = _clock_zero(ward, seed), ward.record()
    stays = {
        "stay_id": np.arange(1, len(zero) + 1),
        "patient_id": ward.patient + 1,
        "start": _stamps(zero + ward.start),
        "end": _stamps(zero + ward.end),
        **ward.static,
        "died": ward.died,
    }
    origin = zero[record.stay]
    events = {
        "stay_id": record.stay + 1,
        "time": _stamps(origin + record.time),
        "code": pa.array(ward.codes).take(record.code),
        "value": record.value,
        "unit": pa.array(ward.units.values()).take(record.code),
        "end_time": _stamps(origin + record.end, unless=record.end == record.time),
        "available_time": _stamps(origin + record.available, record.available == record.time),
    }
    order = np.argsort(record.stay << 32 | record.time, kind="stable")
    pq.write_table(pa.table(events).take(order), folder / "events.parquet", compression="zstd")
    pq.write_table(pa.table(stays), folder / "stays.parquet")
    return len(order)


def _clock_zero(ward: Ward, seed: int) -> np.ndarray:
    """Each stay's local time at hour 0 of the ward's clock, in minutes since 1970.

    Stays begin from April to mid-October of five years, so that none meets a change of the clocks.
    """
    rng, stays, hour = np.random.default_rng([seed, 2]), len(ward.start), ward.world.first_round
    day = (365 * rng.integers(0, 5, stays) + rng.integers(92, 230, stays))[ward.patient]
    day += ward.readmitted * rng.integers(12, 30, stays)
    return _FIRST_DAY + day * _DAY + (rng.integers(0, _DAY, stays) if hour is None else 60 * hour)


def _stamps(times: np.ndarray, unless: np.ndarray | None = None) -> pa.Array:
    return pa.array(times.astype("datetime64[m]").astype("datetime64[ms]"), mask=unless)
