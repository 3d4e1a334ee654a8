"""`results.csv`: one row for each mask, policy step and data step."""

import csv
import io
from pathlib import Path

import numpy as np

from titra.evidence import Interval
from titra_training.checkpoints import write_whole
from titra_training.step_study.findings import Cell, Study

RESULTS = "results.csv"


def write(study: Study, folder: Path) -> Path:
    rows, text = [_row(study, cell) for cell in study.cells], io.StringIO()
    writer = csv.DictWriter(text, rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_whole(folder / RESULTS, text.getvalue().encode())
    return folder / RESULTS


def _row(study: Study, cell: Cell) -> dict[str, object]:
    chosen, found, truth = cell.selection, cell.estimates, cell.truth
    step = study.steps[chosen.policy_step]
    as_reward = step.data.logged.as_reward
    row = {
        "behavior_model": chosen.mask,
        "policy_step": chosen.policy_step,
        "data_step": chosen.data_step,
        **_spread("phwis", found.phwis.value),
        **_spread("ess", found.phwis.ess),
        **_spread("fqe", found.fqe),
        **_spread("wis", found.wis.value),
        **_spread("wis_ess", found.wis.ess),
        **_spread("wis_by_length", found.wis_by_length.value),
        "clinicians": step.data.parts.test.returns.mean(),
        "capped_share": found.capped_share,
        "alert_share": found.alert_share,
        **_spread("gain", cell.served.evidence.gain),
        "verdict": cell.served.evidence.verdict,
        "true_gain": truth and truth.gain,
        "true_gain_se": truth and truth.standard_error,
        "true_value": truth and as_reward(np.array(truth.clinicians + truth.gain) / 100),
        "policy": chosen.name,
        "threshold": step.fitted.candidates[chosen.candidate].head.networks.threshold,
        "ess_cutoff": chosen.cutoff,
        "simulated": study.simulated,
    }
    return {k: round(float(v), 4) if isinstance(v, float) else v for k, v in row.items()}


def _spread(name: str, value: Interval) -> dict[str, float]:
    return {name: value.estimate, f"{name}_low": value.low, f"{name}_high": value.high}
