"""From the folds' trials to the evidence."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from titra.actions import NONE
from titra.arrays import Bools, Floats, Ints
from titra.evidence import Evidence, Interval
from titra.ledger import SMALLEST_COUNT
from titra_training.appraisal.trial import Arm, Trial
from titra_training.estimators import ess, paired_bootstrap
from titra_training.findings import (
    Alternative,
    CalibrationBin,
    Findings,
    Overlap,
    Sensitivity,
    Subgroup,
)
from titra_training.logged import Logged
from titra_training.tables import Z
from titra_training.verdict import overlap_faults, weigh

FEWEST_IN_SUBGROUP = 100
MOST_SUBGROUP_FEATURES = 8
_PROPENSITY_EDGES = [0, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1]


def mean_interval(values: Floats, patients: Ints, widening: float = 1.0) -> Interval:
    """The mean of `values`, with a standard error that counts each patient once."""
    mean = float(values.mean())
    totals = np.bincount(np.unique(patients, return_inverse=True)[1], values - mean)
    error = np.sqrt(totals @ totals * len(totals) / max(1, len(totals) - 1)) / len(values)
    half = float(Z * widening * error)
    return Interval(estimate=mean, low=mean - half, high=mean + half)


def e_value(risk: float, reduction: float) -> float:
    """VanderWeele and Ding's E-value for a fall in `risk` by `reduction`; 1 if it does not fall."""
    ratio = risk / max(risk - reduction, risk / 100) if reduction > 0 else 1.0
    return float(ratio + np.sqrt(ratio * (ratio - 1)))


@dataclass(frozen=True)
class Summary:
    logged: Logged
    """The trials' stays, in the trials' order."""
    trials: list[Trial]
    widening: float

    def evidence(self, method: str, seed: int) -> Evidence:
        logged, served = self.logged, self._arm(lambda trial: trial.served)
        gain, patients = self._gain(served), logged.cohort.patients
        importance = self._joined(lambda trial: trial.importance)
        findings = Findings(
            baselines=self._alternatives(lambda trial: trial.baselines),
            budgets=self._alternatives(lambda trial: trial.budgets),
            subgroups=self._subgroups(served),
            calibration=self._calibration(),
            overlap=self._overlap(served),
            sensitivity=self._sensitivity(gain, served),
            wis=paired_bootstrap(importance, 100 * logged.good, patients, seed).gain,
            wis_patients=ess(importance, patients),
        )
        effective, share = self._effective(served), self._alert_share(served)
        details, lacking = findings.model_dump(), self._lacking(served)
        return weigh(gain, method, logged, effective, share, details, _rare(served), lacking)

    def _joined(self, part: Callable[[Trial], np.ndarray]) -> np.ndarray:
        return np.concatenate([part(trial) for trial in self.trials])

    def _arm(self, pick: Callable[[Trial], Arm]) -> Arm:
        return Arm.join([pick(trial) for trial in self.trials])

    def _gain(self, arm: Arm, stays: Bools | slice = slice(None)) -> Interval:
        return mean_interval(arm.gain[stays], self.logged.cohort.patients[stays], self.widening)

    def _alert_share(self, arm: Arm, stays: Bools | slice = slice(None)) -> float:
        return float(arm.alerts[stays].sum() / self.logged.lengths[stays].sum())

    def _effective(self, arm: Arm) -> float:
        """The patients, times the share of their decisions that the weights effectively keep."""
        kept = arm.weight.sum() ** 2 / (arm.weight_squares.sum() + 1e-12) / len(self.logged.rows)
        return float(kept * self.logged.n_patients)

    def _lacking(self, arm: Arm) -> float:
        return float(arm.lacking.sum() / len(self.logged.rows))

    def _alternatives(self, pick: Callable[[Trial], dict[str, Arm]]) -> list[Alternative]:
        def alternative(name: str) -> Alternative:
            arm = self._arm(lambda trial: pick(trial)[name])
            share, lacking = self._alert_share(arm), self._lacking(arm)
            reliable = not overlap_faults(self._effective(arm), _rare(arm), share, lacking)
            return Alternative(
                name=name, gain=self._gain(arm), alert_share=share, reliable=reliable
            )

        return [alternative(name) for name in pick(self.trials[0])]

    def _subgroups(self, arm: Arm) -> list[Subgroup]:
        cohort = self.logged.cohort
        return [
            Subgroup(
                name=name,
                stays=int(stays.sum()),
                adverse_rate=float(cohort.adverse[stays].mean()),
                alert_share=self._alert_share(arm, stays),
                gain=self._gain(arm, stays),
            )
            for name, stays in self._groups()
            if len(np.unique(cohort.patients[stays])) >= FEWEST_IN_SUBGROUP
            and min(cohort.adverse[stays].sum(), self.logged.good[stays].sum()) >= SMALLEST_COUNT
        ]

    def _groups(self) -> Iterator[tuple[str, Bools]]:
        """Groups by what was known at the first decision: the risk, and the static features."""
        logged = self.logged
        risk = self._joined(lambda trial: trial.risk)[logged.starts]
        third = np.searchsorted(np.quantile(risk, [1 / 3, 2 / 3]), risk)
        for number, name in enumerate(("lowest", "middle", "highest")):
            yield f"{name} third of risk at the first decision", third == number
        static = [
            (i, *item) for i, item in enumerate(logged.task.columns.items()) if item[1].static
        ]
        for column, name, feature in static[:MOST_SUBGROUP_FEATURES]:
            values = logged.windows.values[logged.windows.starts, column]
            seen = np.unique(values[~np.isnan(values)])
            if feature.categories or len(seen) <= 3:
                for value in seen:
                    label = feature.categories[int(value)] if feature.categories else f"{value:g}"
                    yield f"{name}: {label}", values == value
            else:
                middle = float(f"{np.nanmedian(values):.2g}")
                yield f"{name} under {middle:g}", values < middle
                yield f"{name} {middle:g} or more", values >= middle

    def _calibration(self) -> list[CalibrationBin]:
        logged, value = self.logged, self._joined(lambda trial: trial.value)
        placed = np.flatnonzero(~np.isnan(value))
        bins = np.array_split(placed[np.argsort(value[placed], kind="stable")], 10)
        return [
            CalibrationBin(
                expected=float(value[rows].mean()),
                observed=mean_interval(logged.returns[logged.stay[rows]], logged.patient[rows]),
            )
            for rows in bins
            if len(np.unique(logged.patient[rows])) >= SMALLEST_COUNT
        ]

    def _overlap(self, arm: Arm) -> Overlap:
        advice, logged = self._joined(lambda trial: trial.advice), self.logged
        propensity = self._joined(lambda trial: trial.propensity)[advice != NONE]
        counts = np.histogram(propensity.clip(0, 1), _PROPENSITY_EDGES)[0]
        followed = (advice == logged.action)[(advice != NONE) & logged.known]
        return Overlap(
            edges=_PROPENSITY_EDGES,
            shares=(counts / max(1, int(counts.sum()))).tolist(),
            rare_share=_rare(arm),
            agreement=float(followed.sum() / max(1, len(followed))),
        )

    def _sensitivity(self, gain: Interval, arm: Arm) -> Sensitivity:
        """Hidden bias adds up over a stay's alerts, so the gain is divided among them."""
        alerting = self._joined(lambda trial: trial.advice) != NONE
        if not alerting.any():
            return Sensitivity(estimate=1, low=1)
        risk = float(self._joined(lambda trial: trial.risk)[alerting].mean())
        each = 0.01 / float(arm.alerts.mean())
        return Sensitivity(
            estimate=e_value(risk, gain.estimate * each), low=e_value(risk, gain.low * each)
        )


def _rare(arm: Arm) -> float:
    return float(arm.rare.sum() / max(1, float(arm.alerts.sum())))


def summarise(
    logged: Logged, trials: list[Trial], method: str, widening: float, seed: int
) -> Evidence:
    stays = np.concatenate([trial.stays for trial in trials])
    return Summary(logged.take(stays), trials, widening).evidence(method, seed)
