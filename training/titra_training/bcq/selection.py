"""Choosing among candidates on the validation set's ESS-WIS Pareto frontier."""

from collections.abc import Sequence
from dataclasses import dataclass

SHARE_OF_BEST_ESS = 0.5
MOST_SHARE_OF_STAYS = 0.1


@dataclass(frozen=True)
class Point:
    wis: float
    ess: float
    alert_share: float


def frontier(points: Sequence[Point]) -> list[int]:
    """The candidates that no other beats on both WIS and ESS, by falling ESS.

    One that never advises is the clinicians over again, and counts only if all are like it.
    """
    advising = [n for n, point in enumerate(points) if point.alert_share] or range(len(points))
    kept: list[int] = []
    for number in sorted(advising, key=lambda n: (-points[n].ess, -points[n].wis)):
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
