"""The states in which the policy departs from what most clinicians do, and what marks them out."""

import numpy as np

from titra.actions import NONE
from titra.policy import Policy
from titra_training.proprl.findings import Contrast, DivergentState

_MOST_FEATURES = 5


def divergent_states(policy: Policy) -> list[DivergentState]:
    """The most visited first."""
    table = policy.table
    commonest = table.behaviour.argmax(1)
    states = np.flatnonzero(~table.unimportant & (table.best != NONE) & (table.best != commonest))
    return [
        DivergentState(
            state=state,
            advice=int(table.best[state]),
            commonest=int(commonest[state]),
            features=_contrasts(policy, state),
        )
        for state in states[np.argsort(-table.share[states], kind="stable")].tolist()
    ]


def _contrasts(policy: Policy, state: int) -> list[Contrast]:
    """The features whose means in the state lie furthest from the cohort's, in its deviations."""
    profile, columns = np.nan_to_num(policy.table.profile[state]), list(policy.task.columns.items())
    in_state, overall = policy.featuriser.unscaled(np.array([profile, 0 * profile], np.float64))
    return [
        Contrast(
            feature=columns[column][0],
            unit=columns[column][1].unit,
            in_state=in_state[column],
            overall=overall[column],
            deviations=float(profile[column]),
        )
        for column in np.argsort(-abs(profile))[:_MOST_FEATURES]
        if profile[column]
    ]
