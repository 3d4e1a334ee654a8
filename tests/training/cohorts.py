"""Small cohorts whose right answers are known."""

import numpy as np
from scipy.special import expit

from titra.cohort import Cohort
from titra.taskfile import parse_task
from titra.windows import Windows
from titra_training.logged import Logged

TASK = """
name = "pill"
step = "4h"
outcome = { adverse = "died" }
treatments = { pill = {} }
features = { illness = {}, kind = {} }
"""


def cohort_of(lengths, values, doses, adverse, patients=None, text=TASK):
    stays, task = len(lengths), parse_task(text)
    doses = np.float32(doses).reshape(len(values), -1)
    windows = Windows(np.array(lengths), np.float32(values), doses, np.zeros(stays, int))
    ids = np.array([str(900 + number) for number in range(stays)], object)
    patients = np.arange(stays) if patients is None else np.array(patients)
    started = np.zeros(stays, "datetime64[us]")
    return Cohort(task, windows, ids, patients, np.float32(adverse), np.zeros(stays, bool), started)


def logged_of(*stays, text=TASK):
    """Each stay is the doses that its decisions gave, then whether it ended badly."""
    doses = [dose for given, _ in stays for dose in (0, *given)]
    lengths, adverse = [len(given) + 1 for given, _ in stays], [bad for _, bad in stays]
    return Logged.of(cohort_of(lengths, np.zeros((len(doses), 2)), doses, adverse, text=text))


class Clinic:
    """Three decisions. The sicker get the pill more often; it helps one kind, harms the other."""

    def __init__(self, effect):
        self.effect = effect

    def run(self, stays, seed, policy=None):
        rng = np.random.default_rng(seed)
        values, doses = np.zeros((stays, 4, 2)), np.zeros((stays, 4))
        illness, kind = rng.normal(size=stays), rng.choice([-1, 1], stays)
        values[:, 0] = np.c_[illness, kind]
        for step in range(1, 4):
            pill = rng.random(stays) < expit(illness).clip(0.15, 0.85)
            if policy:
                so_far = values[:, :step].reshape(-1, 2), doses[:, :step], np.zeros(stays)
                windows = cohort_of([step] * stays, *so_far).windows
                advice = policy.decide(windows, windows.latest).action
                pill = np.where(advice < 0, pill, advice)
            illness = illness - self.effect * kind * pill + rng.normal(0, 0.3, stays)
            values[:, step], doses[:, step] = np.c_[illness, kind], pill
        return values, doses, expit(illness - 1)

    def cohort(self, stays, seed=0):
        values, doses, risk = self.run(stays, seed)
        died = np.random.default_rng([seed, 1]).random(stays) < risk
        return cohort_of([4] * stays, values.reshape(-1, 2), doses, died)

    def gain(self, policy):
        usual, advised = (self.run(20_000, 99, chosen)[2].mean() for chosen in (None, policy))
        return 100 * (usual - advised)
