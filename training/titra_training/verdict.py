"""The verdict: an interval above 0, and floors on cohort size and overlap."""

from typing import Any

import numpy as np

from titra.evidence import Evidence, Interval
from titra.ledger import shown
from titra_training.logged import Logged

FEWEST_PATIENTS = 300
FEWEST_OF_EACH_OUTCOME = 25
FEWEST_EFFECTIVE_PATIENTS = 100
RARE = 0.02
"""An action is rare for a patient if clinicians choose it less often than this."""
MOST_RARE_ADVICE = 0.05
"""The largest share of alerts that may advise a rare action."""
MOSTLY, MOST_LACKING = 0.5, 0.1
"""A policy that advises at over this share of decisions leaves clinicians little chance to change
course, so errors add up along a stay. Its weights may lack at most this much for each decision."""


def weigh(
    gain: Interval,
    method: str,
    logged: Logged,
    effective_patients: float,
    alert_share: float,
    details: dict[str, Any],
    rare_share: float = 0.0,
    lacking: float = 0.0,
) -> Evidence:
    """`logged` holds the stays whose outcomes went into `gain`."""
    adverse = int(logged.cohort.adverse.sum())
    reasons = []
    if logged.n_patients < FEWEST_PATIENTS:
        reasons.append(
            f"The cohort is too small: the estimate rests on {shown(logged.n_patients)} patients, "
            f"and needs at least {FEWEST_PATIENTS}."
        )
    for count, end in ((adverse, "badly"), (logged.n_stays - adverse, "well")):
        if count < FEWEST_OF_EACH_OUTCOME:
            reasons.append(
                f"Too few stays ended {end}: {shown(count)}, where at least "
                f"{FEWEST_OF_EACH_OUTCOME} are needed."
            )
    reasons += overlap_faults(effective_patients, rare_share, alert_share, lacking)
    if alert_share == 0:
        reasons.append(
            "No action stands out from what clinicians already do, so nothing is advised."
        )
    elif gain.low <= 0:
        reasons.append("The gain's 95% interval does not lie above 0: the advice may not help.")
    return Evidence(
        verdict="unsupported" if reasons else "supported",
        reasons=reasons,
        gain=gain,
        method=method,
        patients=logged.n_patients,
        effective_patients=effective_patients,
        alert_share=alert_share,
        adverse_rate=float(np.mean(logged.cohort.adverse)),
        details=details,
    )


def overlap_faults(
    effective_patients: float, rare_share: float, alert_share: float, lacking: float
) -> list[str]:
    faults = []
    if effective_patients < FEWEST_EFFECTIVE_PATIENTS:
        faults.append(
            f"Too few patients were treated as advised: effectively {effective_patients:.0f}, "
            f"where at least {FEWEST_EFFECTIVE_PATIENTS} are needed."
        )
    if rare_share > MOST_RARE_ADVICE:
        faults.append(
            f"{rare_share:.0%} of the advice is for actions that clinicians almost never take "
            f"with such patients; the limit is {MOST_RARE_ADVICE:.0%}."
        )
    if alert_share > MOSTLY and lacking > MOST_LACKING:
        faults.append(
            "Advice at most decisions would lead patients where the records seldom go, and the "
            "estimate cannot follow them there. Lower the alert budget."
        )
    return faults
