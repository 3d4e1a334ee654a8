"""Step 4: every candidate's WIS on every validation set, and the choice among them.

Nothing here is ever given a test patient.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from titra.actions import NONE
from titra.arrays import Bools, Floats, Ints
from titra.parallel import run_jobs
from titra.policy import Policy
from titra.states import Nearest
from titra_training.estimators import LARGEST_LOG_WEIGHT, LEAST_REACH, reach
from titra_training.inputs import Inputs
from titra_training.logged import Logged
from titra_training.model_estimators import by_stay, following
from titra_training.options import Progress, one_thread
from titra_training.proprl.definitions import Definition, define_states, state_use
from titra_training.proprl.mdp import Model, relax
from titra_training.proprl.overlap import Permitted, propensities
from titra_training.proprl.partitions import Partitions
from titra_training.proprl.settings import Constraint, Settings
from titra_training.tables import state_table

STAGE = "State definitions and candidate policies"


@dataclass(frozen=True)
class Candidate:
    """Places in `Search.definitions`, `Settings.constraints` and `Settings.gaps`."""

    definition: int
    constraint: int
    gap: int


@dataclass(frozen=True)
class Search:
    definitions: list[Definition]
    passed: Bools
    """Per definition, whether it passed the checks on its states."""
    gain: Floats
    """(partitions, definitions, constraints, gaps): WIS less the clinicians' value, in points."""
    ess_share: Floats
    reach: Floats

    def eligible(self, floor: float, partitions: slice = slice(None)) -> Bools:
        """The ESS floor holds in each partition: a mean would hide one that a single stay rules.

        The state checks count only where some definition passes them.
        """
        sound = self.passed | ~self.passed.any()
        enough = self.ess_share[partitions].min(0) >= floor
        return enough & (self.reach[partitions].mean(0) >= LEAST_REACH) & sound[:, None, None]

    def select(self, among: Bools, partitions: slice = slice(None)) -> Candidate | None:
        """The candidate with the best mean over these partitions: Split-Select-Retrain."""
        if not among.any():
            return None
        best = np.where(among, self.gain[partitions].mean(0), -np.inf).argmax()
        return Candidate(*(int(place) for place in np.unravel_index(best, among.shape)))


class Validator:
    """WIS for many policies over one state definition, as two sparse products.

    The log of a softened ratio is 0 where the policy defers, log(softening) where it advises, and
    a bonus more where that advice was followed. So decisions can be summed by stay beforehand.
    """

    def __init__(
        self, logged: Logged, state: Ints, permitted: Permitted, propensity: Floats, soft: float
    ) -> None:
        shape = len(permitted.patterns), int(state.max()) + 1, len(logged.actions)
        places = np.ravel_multi_index((permitted.pattern, state, logged.action.clip(0)), shape)
        names, cell = np.unique(places, return_inverse=True)
        self._pattern, self._state, self._action = np.unravel_index(names, shape)
        self._patterns, self._good = permitted.patterns, 100 * logged.good
        bonus = np.log((1 - soft) / propensity + soft) - np.log(soft)
        self._advised, self._followed = (
            by_stay(logged, cell, logged.known * part, len(names)).tocsr()
            for part in (np.log(soft), bonus)
        )

    def __call__(self, advice: Ints, stays: Ints) -> Floats:
        """(3, policies): the gain, ESS share and reach on these stays of each row of `advice`."""
        distinct, policy = _distinct_rows(advice)
        wanted = distinct.T[self._state]
        given = (wanted != NONE) & self._patterns[self._pattern[:, None], wanted]
        followed = given & (wanted == self._action[:, None])
        logs = self._advised[stays] @ given + self._followed[stays] @ followed
        weights = np.exp(logs.clip(-LARGEST_LOG_WEIGHT, LARGEST_LOG_WEIGHT))
        total, good = weights.sum(0), self._good[stays]
        gain = (good @ weights / total - good.mean()).round(8)
        ess_share = total**2 / np.square(weights).sum(0) / len(stays)
        return np.array([gain, ess_share, reach(weights)])[:, policy]


@dataclass(frozen=True)
class _Shared:
    """What every partition's job is given."""

    logged: Logged
    x: Floats
    partitions: Partitions
    permitted: Permitted
    propensity: Floats
    """Known for the selection pool's decisions, and 1 elsewhere."""
    settings: Settings


def search(
    logged: Logged, inputs: Inputs, settings: Settings, seed: int, progress: Progress
) -> Search:
    progress(STAGE, 0, settings.partitions)
    partitions, propensity = Partitions.draw(logged, settings, seed), np.ones(len(logged.rows))
    pools = logged.take(partitions.representation), logged.take(partitions.selection)
    propensity[logged.decisions_of(partitions.selection)] = propensities(
        inputs.featuriser, *pools, settings, seed
    )
    shared = _Shared(
        logged, inputs.x, partitions, Permitted.at(logged, inputs), propensity, settings
    )
    parts = []
    for part in run_jobs(partial(_search_partition, shared), range(settings.partitions)):
        parts.append(part)
        progress(STAGE, len(parts), settings.partitions)
    return Search(
        [definition for part in parts for definition in part.definitions],
        np.concatenate([part.passed for part in parts]),
        np.concatenate([part.gain for part in parts], axis=1),
        np.concatenate([part.ess_share for part in parts], axis=1),
        np.concatenate([part.reach for part in parts], axis=1),
    )


def plan(
    logged: Logged, model: Model, constraint: Constraint, settings: Settings
) -> tuple[Floats, Ints]:
    """The Q-values under a constraint, and the advice (gaps, states) that follows from them."""
    q = model.q_values(constraint, logged.task.outcome.rewards, settings.discount)
    gaps = [gap and gap * logged.reward_span / 100 for gap in settings.gaps]
    return q, relax(q, model, gaps, settings.alert_budget)


def retrain(
    logged: Logged, inputs: Inputs, found: Search, chosen: Candidate | None, settings: Settings
) -> Policy:
    """The chosen candidate, learned from the whole development set. With none, it always defers."""
    candidate = chosen or Candidate(0, 0, 0)
    definition = found.definitions[candidate.definition]
    state, states = definition.states(inputs.x), len(definition.centroids)
    steps = state, logged.action, following(logged, state, states)
    model = Model.count(*steps, (states, len(logged.actions)), settings.rare_count)
    q, advice = plan(logged, model, settings.constraints[candidate.constraint], settings)
    unimportant = (advice[candidate.gap] == NONE) | (chosen is None)
    table = state_table(logged, inputs.scaled, definition.centroids, state, q, unimportant)
    return Policy(inputs.featuriser, inputs.familiarity, definition.encoder, table, logged.horizon)


def _search_partition(shared: _Shared, partition: int) -> Search:
    logged, settings = shared.logged, shared.settings
    with one_thread():
        definitions = define_states(logged, shared.x, shared.partitions, partition, settings)
        embedding = definitions[0].encoder.run(shared.x)["embedding"]
        passed, scores = [], []
        for definition in definitions:
            state, states = Nearest(definition.centroids)(embedding), len(definition.centroids)
            passed.append(state_use(logged, state, states, settings).passed)
            scores.append(_score(shared, state, states))
    return Search(definitions, np.array(passed), *np.array(scores).transpose(2, 1, 0, 3, 4))


def _score(shared: _Shared, state: Ints, states: int) -> Floats:
    """(partitions, 3, constraints, gaps): the gain, the ESS share and the reach."""
    logged, settings = shared.logged, shared.settings
    validate = Validator(logged, state, shared.permitted, shared.propensity, settings.softening)
    steps, scores = (state, logged.action, following(logged, state, states)), []
    for validation in shared.partitions.validation:
        training = np.ones(len(state), bool)
        training[logged.decisions_of(validation)] = False
        here, action, after = (array[training] for array in steps)
        model = Model.count(here, action, after, (states, len(logged.actions)), settings.rare_count)
        advice = [plan(logged, model, each, settings)[1] for each in settings.constraints]
        scores.append(validate(np.vstack(advice), validation))
    return np.reshape(scores, (len(scores), 3, len(settings.constraints), len(settings.gaps)))


def _distinct_rows(array: Ints) -> tuple[Ints, Ints]:
    numbers: dict[bytes, int] = {}
    row = np.array([numbers.setdefault(values.tobytes(), len(numbers)) for values in array])
    return array[np.unique(row, return_index=True)[1]], row
