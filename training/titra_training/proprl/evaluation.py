"""Step 5: the frozen policy on the test patients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from titra.actions import NONE
from titra.arrays import Floats, Ints
from titra.ledger import SMALLEST_COUNT
from titra.policy import Policy
from titra_training import estimators
from titra_training.logged import Logged
from titra_training.model_estimators import Chain, node_names, wdr
from titra_training.proprl.findings import Disagreement, Estimate, Subgroup
from titra_training.proprl.settings import Settings

WIS = "Weighted importance sampling (WIS)"


@dataclass(frozen=True)
class Advised:
    """What the served policy says at each logged decision."""

    logged: Logged
    state: Ints
    """The nearest state, even where the data cannot place the patient."""
    advice: Ints

    @classmethod
    def by(cls, policy: Policy, logged: Logged) -> Advised:
        reading = policy.read(logged.windows, logged.rows)
        return cls(logged, reading.state, policy.conclude(reading).action)

    @property
    def alert_share(self) -> float:
        return float((self.advice != NONE).mean())

    @cached_property
    def chain(self) -> Chain:
        return Chain.of(self.logged, self.state, self.advice)


@dataclass(frozen=True)
class Trial:
    """A policy beside the test patients' clinicians. Gains are in percentage points."""

    test: Advised
    propensity: Floats
    settings: Settings
    seed: int

    @cached_property
    def ratios(self) -> Floats:
        advice, action = self.test.advice, self.test.logged.action
        return estimators.ratios(advice, action, self.propensity, self.settings.softening)

    @cached_property
    def weights(self) -> Floats:
        return estimators.stay_weights(self.ratios, self.test.logged.lengths)

    def wis(self) -> Estimate:
        return self._weighted(WIS, self.weights)

    def model_estimates(self, development: Advised) -> list[Estimate]:
        """FQE and the approximate model, refitted on each resample, and WDR, whose values come
        from the development set so that they are independent of the test patients."""
        logged, chain, value = self.test.logged, self.test.chain, self._values_from(development)
        resamples = estimators.resamples(logged.cohort.patients, self.seed, self.settings.draws)
        blocks = []
        for counts in (np.ones((1, logged.n_stays)), *resamples):
            values = chain.fqe(counts), chain.approximate_model(counts)
            values = (*values, wdr(logged, self.ratios, value, counts))  # type: ignore[assignment]
            blocks.append(np.array(values) - counts @ logged.returns / counts.sum(1))
        names = "Fitted Q evaluation (FQE)", "Approximate model", "Weighted doubly robust (WDR)"
        found = [
            estimators.compare(100 * float(logged.good.mean()), gains[0], gains[1:], 100)
            for gains in np.hstack(blocks) * 100 / logged.reward_span
        ]
        return [
            Estimate(name=name, gain=one.gain, p_value=one.p_value)
            for name, one in zip(names, found, strict=True)
        ]

    def behaviour_check(self, behaviour: Floats) -> Estimate:
        """WIS of the states' behaviour policy. It differs from the observed outcome if practice
        has changed, or if the states lose what clinicians act on."""
        logged = self.test.logged
        ratios = np.where(
            logged.known, behaviour[self.test.state, logged.action] / self.propensity, 1.0
        )
        weights = estimators.stay_weights(ratios, logged.lengths)
        return self._weighted("The behaviour policy (WIS)", weights)

    def subgroup(self, states: list[int]) -> Subgroup | None:
        """The stays that were advised in one of these states, if they are enough to report."""
        logged = self.test.logged
        stays = logged.per_stay(np.isin(self.test.state, states) & (self.test.advice != NONE)) > 0
        if len(np.unique(logged.cohort.patients[stays])) < SMALLEST_COUNT:
            return None
        size, good = int(stays.sum()), logged.good[stays].sum()
        return Subgroup(
            stays=size,
            adverse_rate=1 - good / size if min(good, size - good) >= SMALLEST_COUNT else None,
            estimate=self._weighted(WIS, self.weights, np.flatnonzero(stays)),
        )

    def _weighted(self, name: str, weights: Floats, stays: Ints | slice = slice(None)) -> Estimate:
        logged = self.test.logged
        good, patients = 100 * logged.good[stays], logged.cohort.patients[stays]
        weights = weights[stays]
        found = estimators.paired_bootstrap(weights, good, patients, self.seed, self.settings.draws)
        ess = estimators.ess(weights, patients)
        return Estimate(name=name, gain=found.gain, p_value=found.p_value, effective_size=ess)

    def _values_from(self, development: Advised) -> Floats:
        logged, test = development.logged, self.test
        values = development.chain.values(np.ones((1, logged.n_stays)), pessimistic=False)[0]
        taught = node_names(logged, development.state, development.advice)
        asked = node_names(test.logged, test.state, test.advice)
        table = np.full(max(taught.max(), asked.max()) + 1, logged.returns.mean())
        table[taught] = values[development.chain.node]
        return table[asked]


def disagreement(advised: Advised) -> Disagreement | None:
    """How often clinicians depart from the advice, and from each other in the same states."""
    logged = advised.logged
    rows = np.flatnonzero((advised.advice != NONE) & logged.known)
    if len(np.unique(logged.patient[rows])) < SMALLEST_COUNT:
        return None
    among, clinicians = None, logged.cohort.clinicians
    if clinicians is not None:
        clinician = clinicians[logged.rows[rows] + 1]
        named = rows[clinician >= 0]
        among = _among(advised.state[named], clinician[clinician >= 0], logged.action[named])
    departed = float((advised.advice != logged.action)[rows].mean())
    return Disagreement(policy=departed, among_clinicians=among)


def _among(state: Ints, clinician: Ints, action: Ints) -> float | None:
    """Pair each decision with one by another clinician in its state: how often do they differ?"""

    def alike(*columns: Ints) -> Ints:
        _, group, sizes = np.unique(np.c_[columns], axis=0, return_inverse=True, return_counts=True)
        return sizes[group]

    others = alike(state) - alike(state, clinician)
    agreeing = alike(state, action) - alike(state, clinician, action)
    paired = others > 0
    return float(1 - np.mean(agreeing[paired] / others[paired])) if paired.any() else None
