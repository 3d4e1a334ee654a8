"""The feature side of a policy, fitted on training stays."""

from dataclasses import dataclass

from titra.arrays import Floats
from titra.familiarity import Familiarity
from titra.features import FIT_ROWS, Chart, Featuriser
from titra_training.logged import Logged


@dataclass(frozen=True)
class Inputs:
    """The fitted constants, and what they make of the training decisions."""

    featuriser: Featuriser
    familiarity: Familiarity
    chart: Chart
    scaled: Floats
    x: Floats

    @classmethod
    def fit(cls, logged: Logged) -> Inputs:
        featuriser = Featuriser.fit(logged.task, logged.windows, logged.rows)
        chart = featuriser.chart(logged.windows, logged.rows)
        scaled = featuriser.scaled(chart.values)
        some = slice(None, None, len(scaled) // FIT_ROWS + 1)
        familiarity = Familiarity.fit(chart.take(some), scaled[some])
        return cls(featuriser, familiarity, chart, scaled, featuriser.matrix(chart, scaled))
