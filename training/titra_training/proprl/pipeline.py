"""PROP-RL's five steps, from top to bottom."""

from dataclasses import asdict, replace
from typing import Any

from titra.errors import DataError, TitraError
from titra.evidence import Evidence
from titra.ledger import SMALLEST_COUNT
from titra.policy import Policy
from titra_training.appraisal import appraise
from titra_training.estimators import ess, reach_faults
from titra_training.findings import Findings
from titra_training.inputs import Inputs
from titra_training.logged import Logged
from titra_training.options import Learned, Options, Progress, one_thread, quietly
from titra_training.proprl.definitions import state_use
from titra_training.proprl.divergence import divergent_states
from titra_training.proprl.evaluation import Advised, Trial, disagreement
from titra_training.proprl.findings import TOPIC, Estimate, PaperFindings, Selection
from titra_training.proprl.overlap import propensities
from titra_training.proprl.search import Candidate, Search, retrain, search
from titra_training.proprl.settings import PAPER, Settings
from titra_training.splits import hold_out
from titra_training.verdict import weigh

METHOD = "weighted importance sampling on test patients that the policy never saw"
_STAGE = "Evaluating on the test patients"


@one_thread()
def learn(
    logged: Logged, options: Options, progress: Progress = quietly, settings: Settings = PAPER
) -> Learned:
    if options.encoder != "feedforward":
        raise TitraError("--preset paper has its own embedding network: leave out --encoder.")
    floor = settings.ess_floor if options.ess_floor is None else options.ess_floor
    settings = replace(settings, alert_budget=options.alert_budget, ess_floor=floor)
    development, test = divide(logged, settings, options.seed)
    inputs = Inputs.fit(development)
    found = search(development, inputs, settings, options.seed, progress)
    chosen = found.select(found.eligible(floor))
    policy = retrain(development, inputs, found, chosen, settings)

    progress(_STAGE, 0, 1)
    propensity = propensities(inputs.featuriser, development, test, settings, options.seed)
    trial = Trial(Advised.by(policy, test), propensity, settings, options.seed)
    selection = _selection(found, chosen, settings)
    findings = _findings(policy, selection, Advised.by(policy, development), trial)
    progress(_STAGE, 1, 1)
    return Learned(policy, _evidence(policy, trial, findings, progress), asdict(settings))


def divide(logged: Logged, settings: Settings, seed: int) -> tuple[Logged, Logged]:
    """The development set and the test set."""
    development, test = (logged.take(part) for part in hold_out(logged, settings.test_share, seed))
    if development.n_patients < SMALLEST_COUNT:
        raise DataError(
            f"Setting the test patients aside leaves {development.n_patients} to learn from, and "
            f"PROP-RL needs at least {SMALLEST_COUNT}."
        )
    return development, test


def _selection(found: Search, chosen: Candidate | None, settings: Settings) -> Selection:
    candidate = chosen or Candidate(0, 0, 0)
    definition = found.definitions[candidate.definition]
    scores = slice(None), candidate.definition, candidate.constraint, candidate.gap
    return Selection(
        partition=definition.partition,
        k=definition.k,
        constraint=str(settings.constraints[candidate.constraint]),
        gap=settings.gaps[candidate.gap],
        validation_gain=float(found.gain[scores].mean()),
        validation_ess_share=float(found.ess_share[scores].mean()),
        candidates=found.gain[0].size,
        eligible=int(found.eligible(settings.ess_floor).sum()),
    )


def _findings(
    policy: Policy, selection: Selection, development: Advised, trial: Trial
) -> PaperFindings:
    divergent, states = divergent_states(policy), len(policy.table)
    uses = [state_use(a.logged, a.state, states, trial.settings) for a in (development, trial.test)]
    return PaperFindings(
        selection=selection,
        development_use=uses[0],
        test_use=uses[1],
        behaviour_check=trial.behaviour_check(policy.table.behaviour),
        estimates=[trial.wis(), *trial.model_estimates(development)],
        divergent_states=divergent,
        divergent_stays=trial.subgroup([state.state for state in divergent]),
        disagreement=disagreement(trial.test),
    )


def _evidence(policy: Policy, trial: Trial, paper: PaperFindings, progress: Progress) -> Evidence:
    """The gain is by WIS, as in the paper. Its intervals are too often wrong to settle a verdict
    alone, so `appraise`, which also gives the baselines and subgroups, has to agree."""
    test, gain, rare_share = trial.test.logged, paper.estimates[0].gain, 0.0
    effective, details = ess(trial.weights, test.cohort.patients), dict[str, Any]()
    faults = reach_faults(trial.weights)
    if test.n_patients >= SMALLEST_COUNT:
        appraised = appraise(policy, test, trial.seed, progress)
        rare_share = Findings.of(appraised).overlap.rare_share
        details = appraised.details | {"wis": gain.model_dump(), "wis_patients": effective}
        own = Estimate(name="Doubly robust, as in the default preset", gain=appraised.gain)
        paper = paper.model_copy(update={"estimates": [*paper.estimates, own]})
        if appraised.gain.low <= 0 < gain.low:
            faults.append("The doubly robust estimate does not confirm it: its interval reaches 0.")
    details[TOPIC] = paper.model_dump()
    evidence = weigh(gain, METHOD, test, effective, trial.test.alert_share, details, rare_share)
    if faults:
        reasons = [*evidence.reasons, *faults]
        return evidence.model_copy(update={"verdict": "unsupported", "reasons": reasons})
    return evidence
