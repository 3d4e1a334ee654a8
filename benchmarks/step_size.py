"""`titra study step-size` on simulated sepsis: its time, and its estimates beside the truth."""

import numpy as np
import pandas as pd

from benchmarks import common
from titra_training.simulators import Simulation


def study(preset: str, stays: int) -> None:
    folder = common.scratch(f"step-size-{preset}")
    Simulation("sepsis").write(folder / "data", stays, 40)
    options = "--preset", preset, "--out", folder / "study"
    usage = common.measure(common.titra("study", "step-size", "sepsis", folder / "data", *options))
    print(f"{preset}, {stays:,} stays: {usage.wall:.0f} s, {usage.peak_mb:,.0f} MB\n{usage.output}")
    cells = pd.read_csv(folder / "study/results.csv")
    own = cells[cells.policy_step == cells.data_step]
    gains = {name: own[name] - own.clinicians for name in ("phwis", "wis", "fqe")}
    columns = [own.policy, own.ess, *gains.values(), own.gain, own.true_gain]
    header = ["Policy", "ESS", "PHWIS", "WIS", "FQE", "Doubly robust", "True gain"]
    rows = [[name, *(f"{x:.1f}" for x in row)] for name, *row in zip(*columns, strict=True)]
    errors = (np.sqrt(np.mean((gain - own.true_gain) ** 2)) for gain in columns[2:-1])
    common.table(header, [*rows, ["RMSE", "", *(f"{error:.1f}" for error in errors), ""]])


def main() -> None:
    quick = common.is_quick(__doc__)
    study("quick", 1500)
    if not quick:
        study("default", 18_377)


if __name__ == "__main__":
    main()
