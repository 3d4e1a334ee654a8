"""Inpatients on oxygen, whom clinicians diurese by their oxygen need whatever its cause.

A loop diuretic helps those who are `wet` (congested). It harms those whose lungs are `inflamed`
and dry, the more so with weak kidneys. `injury` decides the outcome.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from titra.arrays import Floats, Ints
from titra_training.simulators.world import Body, Drug, Panel, Sign, World, logistic

_PRESSURE = {"injury": -4.0, "pressure": 7.0}
_LUNGS = {"injury": 0.3, "wet": 0.15, "inflamed": 0.25}
_VITALS = (
    Sign("heart_rate", 86, 7, 6, {"injury": 6, "inflamed": 5}, limits=(35, 190)),
    Sign("systolic_bp", 126, 3, 8, _PRESSURE | {"wet": 9}, limits=(60, 230)),
    Sign("diastolic_bp", 69, 2, 5, _PRESSURE | {"wet": 3}, limits=(28, 130)),
    Sign("mean_bp", 88, 1, 5, _PRESSURE | {"wet": 5}, limits=(40, 160)),
    Sign("respiratory_rate", 20, 1.2, 1.8, {"injury": 2.4, "wet": 0.8}, limits=(8, 50)),
    Sign("temperature", 37.1, 0.2, 0.25, {"inflamed": 0.5}, 1, (34, 41.5)),
    Sign("spo2", 94, 0.8, 1.2, {"injury": -1.4, "wet": -0.6, "inflamed": -0.6}, limits=(70, 100)),
    Sign("oxygen_flow", 3, 0.15, 0.15, _LUNGS, 0, (0, 15), skewed=True),
)
_DAILY = (
    Sign("weight", 84, 0.2, 0.004, {"wet": 0.04}, 1, (35, 220), skewed=True),
    Sign("gcs", 14.6, 0.4, 0.3, {"injury": -0.8}, limits=(3, 15)),
    Sign("sofa", 3.5, 0.6, 0.5, {"injury": 1.8, "kidney": 0.5}, limits=(0, 24)),
)
_BLOOD = (
    Sign("sodium", 138, 1.8, 1, {"wet": -2.5}),
    Sign("chloride", 102, 2.5, 1.2, {"wet": -1.5, "washout": -2}),
    Sign("potassium", 4.2, 0.35, 0.2, {"kidney": 0.15, "washout": -0.45}, 1, (2.2, 7.5)),
    Sign("bicarbonate", 26, 2.2, 1, {"injury": -1.2, "washout": 2}, limits=(8, 48)),
    Sign("glucose", 125, 0.2, 0.15, skewed=True),
    Sign("bun", 22, 0.15, 0.06, {"injury": 0.2, "wet": -0.2, "kidney": 0.35}, skewed=True),
    Sign("creatinine", 1.1, 0.1, 0.05, {"injury": 0.2, "kidney": 0.35}, 2, (0.2, 15), skewed=True),
    Sign("hemoglobin", 11.3, 1.2, 0.3, {"wet": -0.8}, 1, (4, 19)),
    Sign("wbc", 9.5, 0.2, 0.1, {"injury": 0.1, "inflamed": 0.3}, 1, skewed=True),
    Sign("platelets", 220, 0.3, 0.07, {"injury": -0.15}, skewed=True),
)
_OCCASIONAL = (
    Sign("bnp", 300, 0.25, 0.15, {"wet": 1.0, "kidney": 0.15}, 0, (5, 5000), skewed=True),
    Sign("lactate", 1.4, 0.15, 0.12, {"injury": 0.35}, 1, (0.3, 25), skewed=True),
    Sign("albumin", 3.3, 0.35, 0.12, {"injury": -0.2, "inflamed": -0.15}, 1, (1, 5.5)),
)


class Diuretics(World):
    name = "diuretics"
    tick, order_every, round_every, longest = 1.0, 24.0, 24.0, 216.0
    first_round = 6
    panels = (
        Panel(5, 0, _VITALS),
        Panel(20, 0, _DAILY),
        Panel(18, 1.5, _BLOOD),
        Panel(48, 2, _OCCASIONAL),
    )
    drugs = (Drug("furosemide", "mg", ((0, 0), (20, 80)), "bolus", digits=-1),)
    watched = ("oxygen_flow", "creatinine", "potassium")

    def admit(
        self, age: Floats, readmitted: Floats, rng: np.random.Generator
    ) -> tuple[Body, dict[str, NDArray[Any]]]:
        names = ("injury", "wet", "inflamed", "pressure", "kidney")
        body: Body = dict(zip(names, rng.standard_normal((len(names), len(age))), strict=True))
        body["injury"] *= 0.7
        body["inflamed"] = 0.7 * (body["inflamed"] - body["wet"])
        body["frailty"] = (age - 65) / 50 + 0.2 * readmitted
        body["usual_wet"] = body["wet"]
        body["drug"] = body["washout"] = np.zeros(len(age))
        return body, {}

    def evolve(self, body: Body, doses: Floats, effect: float, rng: np.random.Generator) -> None:
        body["drug"] = np.where(doses[:, 0] > 0, 2.3, body["drug"] * np.exp(-self.tick / 12))
        diuresis = effect * body["drug"]
        benefit = np.tanh(1.5 * body["wet"]) - 0.2 * body["kidney"]
        healing = 0.002 + 0.003 * body["injury"] + 0.016 * diuresis * benefit
        self.drift(body, "injury", -healing, 0.035, rng)
        self.drift(body, "wet", (body["usual_wet"] - body["wet"]) / 60 - diuresis / 200, 0.06, rng)
        self.drift(body, "washout", (diuresis - body["washout"]) / 40, 0, rng)

    def prescribe(
        self, chart: dict[str, Floats], levels: Ints, at_round: bool, rng: np.random.Generator
    ) -> Ints:
        odds = -0.8 + 0.7 * np.log((chart["oxygen_flow"] + 1) / 4) + 0.8 * levels[:, 0]
        odds -= 0.4 * np.log(chart["creatinine"]) + 2 * (chart["potassium"] < 3.2)
        return (rng.random(len(levels)) < logistic(odds)).astype(np.int64)[:, None]

    def hazards(self, body: Body) -> tuple[Floats, Floats]:
        death = 0.0002 * np.exp(1.3 * body["injury"] + body["frailty"])
        return death, 0.012 * logistic(-1.5 * body["injury"])

    def later_death(self, body: Body) -> Floats:
        return logistic(-2.1 + 1.8 * body["injury"] + body["frailty"])
