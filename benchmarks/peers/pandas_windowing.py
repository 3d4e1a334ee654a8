"""The sepsis task's windows in plain, vectorised pandas: the peer of `benchmarks.windowing`.

It knows only what the simulator writes: Titra's own codes and units, and Parquet with typed times.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from titra.schema import hours
from titra.task import Task

KEYS = ["stay_id", "window"]


def read_windows(task: Task, folder: Path) -> pd.DataFrame:
    stays, events = (pd.read_parquet(folder / f"{name}.parquet") for name in ("stays", "events"))
    return windows_of(task, stays, events)


def windows_of(task: Task, stays: pd.DataFrame, events: pd.DataFrame) -> pd.DataFrame:
    step = pd.Timedelta(hours=task.step_hours)
    stays = stays.assign(windows=np.ceil((stays.end - stays.start) / step).astype(int))
    grid = stays.loc[stays.index.repeat(stays.windows)]
    grid = grid.assign(window=grid.groupby("stay_id").cumcount()).set_index(KEYS)
    events = events.drop_duplicates(["stay_id", "time", "code", "value", "end_time"])
    events = events.merge(stays[["stay_id", "start", "end"]], on="stay_id")
    is_feature = events.code.isin(list(task.features))
    table = _values(task, events[is_feature], grid, step)
    doses = _doses(task, events[~is_feature], step).reindex(grid.index).fillna(0)
    closes = grid.start + (grid.index.get_level_values("window") + 1) * step
    return table.join(doses.where(closes <= grid.end))


def _values(task: Task, events: pd.DataFrame, grid: pd.DataFrame, step: pd.Timedelta):
    known = events.available_time.where(events.available_time > events.time, events.time)
    events = events.assign(window=(known - events.start) // step)
    events = events[(known >= events.start) & (known < events.end)]
    ranges = {name: feature.range for name, feature in task.features.items() if feature.range}
    low, high = (events.code.map({n: r[side] for n, r in ranges.items()}) for side in (0, 1))
    events = events[events.value.between(low, high)]
    table = events.pivot_table("value", KEYS, "code", "mean")
    table = table.reindex(index=grid.index, columns=list(task.features))
    table["ventilated"] = (table.ventilated > 0).astype(float)
    first = grid.index.get_level_values("window") == 0
    table["age"], table["readmission"] = grid.age.where(first), grid.readmission.where(first)
    table["sex"] = (grid.sex == "male").where(first)
    oxygen = ["pao2", "fio2"]
    pao2, fio2 = (
        table[name].groupby("stay_id").ffill(int(hours(task.features[name].hold) / task.step_hours))
        for name in oxygen
    )
    ratio = (100 * pao2 / fio2).where(table[oxygen].notna().any(axis=1))
    table["pf_ratio"] = ratio.where(ratio.between(*ranges["pf_ratio"]))
    return table.astype(float)


def _doses(task: Task, events: pd.DataFrame, step: pd.Timedelta) -> pd.DataFrame:
    tick = pd.Timedelta(milliseconds=1)
    events = events.assign(stop=events.end_time.fillna(events.time + tick))
    events["opens"] = events[["time", "start"]].max(axis=1)
    events["closes"] = events[["stop", "end"]].min(axis=1)
    events = events[events.opens < events.closes]
    first = (events.opens - events.start) // step
    last = (events.closes - tick - events.start) // step
    pieces = events.assign(window=first).loc[events.index.repeat(last - first + 1)]
    pieces["window"] += pieces.groupby(level=0).cumcount()
    pieces = pieces.reset_index(drop=True)
    edge = pieces.start + pieces.window * step
    pieces["opens"] = pieces.opens.clip(lower=edge)
    pieces["closes"] = pieces.closes.clip(upper=edge + step)

    fluids = pieces[pieces.code == "fluids"]
    share = (fluids.closes - fluids.opens) / (fluids.stop - fluids.time)
    totals = fluids.assign(value=fluids.value * share).groupby(KEYS).value.sum()
    factors = {name: agent.factor for name, agent in task.treatments["vasopressor"].agents.items()}
    drips = pieces.assign(rate=pieces.value * pieces.code.map(factors)).dropna(subset="rate")
    on, off = drips.assign(at=drips.opens), drips.assign(at=drips.closes, rate=-drips.rate)
    running = pd.concat([on, off]).groupby([*KEYS, "at"]).rate.sum().groupby(KEYS).cumsum()
    return pd.DataFrame({"fluids": totals, "vasopressor": running.groupby(KEYS).max()})
