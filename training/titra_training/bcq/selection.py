"""Choosing among candidates on the validation set's ESS-WIS Pareto frontier."""

from collections.abc import Sequence
from dataclasses import dataclass

from titra.evidence import Interval

SHARE_OF_BEST_ESS = 0.5
MOST_SHARE_OF_STAYS = 0.1
SHARE_OF_MOST_ALERTS = 0.05


@dataclass(frozen=True)
class Point:
    wis: float
    ess: float
    alert_share: float
    gain: Interval | None = None
    """The doubly robust estimate as served, if candidates are screened by it."""


def contenders(points: Sequence[Point]) -> list[int]:
    """The candidates that are worth choosing among.

    One that hardly ever advises is the clinicians over again, with an ESS that none can match.
    And among many noisy WIS values the highest is often a harmful policy's. So the gain, less a
    standard error, must reach the lower end of the interval of the one that does best by that.
    """
    least = SHARE_OF_MOST_ALERTS * max(point.alert_share for point in points)
    advising = [n for n, point in enumerate(points) if point.alert_share >= least]
    gains = {n: gain for n in advising if (gain := points[n].gain)}
    if not gains:
        return advising
    leader = max(gains.values(), key=_cautious)
    return [n for n, gain in gains.items() if _cautious(gain) >= leader.low]


def _cautious(gain: Interval) -> float:
    return (gain.estimate + gain.low) / 2


def frontier(points: Sequence[Point]) -> list[int]:
    """The contenders that no other beats on both WIS and ESS, by falling ESS."""
    kept: list[int] = []
    for number in sorted(contenders(points), key=lambda n: (-points[n].ess, -points[n].wis)):
        if not kept or points[number].wis > points[kept[-1]].wis:
            kept.append(number)
    return kept


def ess_cutoff(points: Sequence[Point], stays: int, floor: float | None) -> float:
    """Half the highest ESS on the frontier, or a tenth of the stays if that is less.

    A user's `floor`, as a share of the stays, replaces the rule.
    """
    if floor is not None:
        return floor * stays
    return min(SHARE_OF_BEST_ESS * points[frontier(points)[0]].ess, MOST_SHARE_OF_STAYS * stays)


def select(points: Sequence[Point], cutoff: float) -> int:
    """The highest WIS whose ESS reaches the cutoff; the highest ESS if none does."""
    best = frontier(points)
    return next((n for n in reversed(best) if points[n].ess >= cutoff), best[0])
