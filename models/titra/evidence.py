"""What was found about a policy's gain, as a bundle records it."""

from typing import Literal

from pydantic import BaseModel, Field, JsonValue


class Interval(BaseModel, frozen=True, allow_inf_nan=False):
    """An estimate with its two-sided 95% interval."""

    estimate: float
    low: float
    high: float


class Evidence(BaseModel, frozen=True):
    verdict: Literal["supported", "unsupported"]
    reasons: list[str]
    """Why the verdict is `unsupported`, in plain sentences."""
    gain: Interval
    """Percentage points fewer adverse outcomes than under the clinicians."""
    method: str
    """How the gain was estimated, as a phrase."""
    patients: int
    """Patients whose outcomes went into the estimate."""
    effective_patients: float
    alert_share: float
    adverse_rate: float
    """The share of those patients' stays that ended badly."""
    details: dict[str, JsonValue] = Field(default_factory=dict)
    """Further findings for the report, by topic."""

    @property
    def supported(self) -> bool:
        return self.verdict == "supported"

    def finding(self) -> str:
        gain = self.gain
        change = f"{abs(gain.estimate):.1f} {'fewer' if gain.estimate >= 0 else 'more'}"
        return (
            f"an estimated {change} adverse outcomes per 100 stays than under the clinicians "
            f"(gain {gain.estimate:.1f}, 95% interval {gain.low:.1f} to {gain.high:.1f})"
        )

    def sentence(self) -> str:
        """The verdict for someone who reads nothing else."""
        if self.supported:
            return f"Supported: following this model's advice gives {self.finding()}."
        return (
            "Unsupported, so this model defers on everyone. "
            f"Its advice would give {self.finding()}."
        )
