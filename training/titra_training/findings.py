"""What `Evidence.details` holds for every method. Gains are in percentage points."""

from pydantic import BaseModel

from titra.evidence import Evidence, Interval


class Alternative(BaseModel):
    """Another policy, estimated on the same patients in the same way."""

    name: str
    gain: Interval
    alert_share: float
    reliable: bool
    """Whether it meets the floors on overlap. If not, the figures are extrapolation."""


class Subgroup(BaseModel):
    name: str
    stays: int
    adverse_rate: float
    alert_share: float
    gain: Interval


class CalibrationBin(BaseModel):
    """The clinicians' value that states give, against the mean final reward that followed."""

    expected: float
    observed: Interval


class Overlap(BaseModel):
    """The clinicians' probability of the advised action, over the decisions that alert."""

    edges: list[float]
    shares: list[float]
    rare_share: float
    """The share of alerts that advise what clinicians almost never do."""
    agreement: float
    """The share of alerts at which the clinicians did as advised."""


class Sensitivity(BaseModel):
    """E-values, for a single alert: the risk ratio that an unrecorded factor would need, with both
    the clinicians' choice and the outcome, to erase the estimate, or the interval's low end."""

    estimate: float
    low: float


class Findings(BaseModel):
    baselines: list[Alternative]
    budgets: list[Alternative]
    """The same policy with fewer or more alerts, in rising order."""
    subgroups: list[Subgroup]
    calibration: list[CalibrationBin]
    overlap: Overlap
    sensitivity: Sensitivity
    wis: Interval
    """Weighted importance sampling's estimate of the same gain."""
    wis_patients: float
    """Its effective sample size."""

    @classmethod
    def of(cls, evidence: Evidence) -> Findings:
        """Other keys of `details` belong to the method that was used."""
        return cls.model_validate(evidence.details)
