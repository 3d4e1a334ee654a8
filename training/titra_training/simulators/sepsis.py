"""Septic patients whose low blood pressure has two causes, which clinicians tell apart poorly.

`dry` patients worsen without fluid, and congested ones (`dry` below 0) are harmed by it. Those with
`slack` vessels gain from a vasopressor, and the others are harmed. `injury` decides the outcome.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from titra.arrays import Floats, Ints
from titra_training.simulators.world import Body, Drug, Panel, Sign, World, logistic

_PRESSURE = {"injury": -4.0, "pressure": 4.0, "squeeze": 2.5}
_VITALS = (
    Sign("heart_rate", 96, 6, 5, {"injury": 5, "dry": 11}, limits=(35, 190)),
    Sign("systolic_bp", 112, 2, 6, _PRESSURE | {"dry": -9, "slack": -2}, limits=(55, 220)),
    Sign("diastolic_bp", 58, 1, 4, _PRESSURE | {"dry": 1, "slack": -8}, limits=(22, 120)),
    Sign("mean_bp", 76, 1, 4, _PRESSURE | {"dry": -2.3, "slack": -6}, limits=(33, 150)),
    Sign("respiratory_rate", 21, 1.5, 1.5, {"injury": 3.5, "dry": -0.5}, limits=(6, 50)),
    Sign("spo2", 95, 0.7, 1, {"injury": -0.8, "dry": 1.7}, limits=(70, 100)),
)
_NURSING = (
    Sign("temperature", 37.6, 0.25, 0.25, {"slack": 0.6}, 1, (34, 41.5)),
    Sign("gcs", 11.5, 0.8, 0.4, {"injury": -1.8}, limits=(3, 15)),
    Sign("fio2", 42, 0.1, 0.08, {"injury": 0.12, "dry": -0.2}, 0, (21, 100), skewed=True),
    Sign("ventilated", 0.35, 0.25, 0.02, {"injury": 0.3, "dry": -0.1}, limits=(0, 1)),
)
_GAS = (
    Sign("lactate", 2.0, 0.15, 0.1, {"injury": 0.45, "dry": 0.12}, 1, (0.3, 25), skewed=True),
    Sign("ph", 7.36, 0.015, 0.015, {"injury": -0.045, "acid": -0.02}, 2, (6.8, 7.7)),
    Sign("base_excess", -2, 0.7, 0.8, {"injury": -3, "acid": -2}, limits=(-30, 20)),
    Sign("pao2", 98, 0.1, 0.12, {"injury": -0.05, "dry": 0.15}, 0, (35, 500), skewed=True),
    Sign("paco2", 40, 4, 2.5, {"dry": -2, "acid": -1.5}, limits=(15, 100)),
)
_CHEMISTRY = (
    Sign("sodium", 139, 2, 1, {"dry": 3}),
    Sign("chloride", 105, 2.5, 1.2, {"dry": 2.5, "acid": 1.5}),
    Sign("potassium", 4.1, 0.35, 0.25, {"injury": 0.2}, 1, (2.2, 7.5)),
    Sign("bicarbonate", 23, 0.8, 0.9, {"injury": -2.4, "acid": -1.8}, limits=(5, 45)),
    Sign("glucose", 135, 0.2, 0.15, {"injury": 0.05}, skewed=True),
    Sign("bun", 26, 0.2, 0.06, {"injury": 0.25, "dry": 0.25, "kidney": 0.3}, skewed=True),
    Sign("creatinine", 1.3, 0.1, 0.06, {"injury": 0.3, "kidney": 0.35}, 1, (0.2, 15), skewed=True),
    Sign("magnesium", 2.0, 0.2, 0.12, digits=1),
    Sign("calcium", 8.3, 0.5, 0.2, {"injury": -0.2}, 1),
    Sign("hemoglobin", 10.5, 1.1, 0.35, {"dry": 0.9}, 1, (4, 19)),
    Sign("wbc", 12.5, 0.25, 0.1, {"injury": 0.1, "slack": 0.3}, 1, skewed=True),
    Sign("platelets", 195, 0.35, 0.08, {"injury": -0.25}, skewed=True),
)
_LIVER = (
    Sign("inr", 1.35, 0.02, 0.03, {"injury": 0.1, "liver": 0.12}, 1, (0.8, 12), skewed=True),
    Sign("pt", 15, 0.02, 0.03, {"injury": 0.1, "liver": 0.12}, 1, (9, 120), skewed=True),
    Sign("ptt", 35, 0.15, 0.08, {"injury": 0.08, "liver": 0.08}, 1, (18, 150), skewed=True),
    Sign("ast", 55, 0.3, 0.12, {"injury": 0.45, "liver": 0.5}, skewed=True),
    Sign("alt", 42, 0.3, 0.12, {"injury": 0.35, "liver": 0.5}, skewed=True),
    Sign("bilirubin", 1.0, 0.3, 0.1, {"injury": 0.3, "liver": 0.5}, 1, (0.1, 50), skewed=True),
)
_WEIGHT = Sign("weight", 80, 0.2, 0.005, {"dry": -0.02}, 1, (35, 220), skewed=True)

_FLUIDS = Drug("fluids", "mL", ((0, 0), (30, 120), (130, 245), (255, 490), (510, 800)), "volume")
_PRESSOR_BANDS = ((0, 0), (0.02, 0.07), (0.09, 0.19), (0.21, 0.44), (0.46, 0.8))
_PRESSOR = Drug("norepinephrine", "ug/kg/min", _PRESSOR_BANDS, "rate", digits=2)


class Sepsis(World):
    name = "sepsis"
    tick, order_every, round_every, longest = 0.25, 1.0, 4.0, 80.0
    panels = (
        Panel(1.2, 0, _VITALS),
        Panel(4, 0, _NURSING),
        Panel(7, 0.3, _GAS),
        Panel(12, 1, _CHEMISTRY),
        Panel(24, 1.5, _LIVER),
        Panel(36, 0, (_WEIGHT,)),
    )
    drugs = (_FLUIDS, _PRESSOR)
    watched = ("mean_bp", "lactate", "heart_rate")

    def admit(
        self, age: Floats, readmitted: Floats, rng: np.random.Generator
    ) -> tuple[Body, dict[str, NDArray[Any]]]:
        names = ("injury", "dry", "slack", "pressure", "acid", "kidney", "liver")
        body: Body = dict(zip(names, rng.standard_normal((len(names), len(age))), strict=True))
        body["injury"] *= 0.7
        body["frailty"] = (age - 65) / 50 + 0.2 * readmitted
        body["usual_dry"], body["usual_slack"] = 0.9 * body["dry"], 0.9 * body["slack"]
        body["squeeze"] = np.zeros(len(age))
        return body, {"readmission": readmitted.astype(np.int8)}

    def evolve(self, body: Body, doses: Floats, effect: float, rng: np.random.Generator) -> None:
        fluid, pressor = np.log2(1 + doses / (75, 0.045)).T
        benefit = _benefit(fluid, 1.3 + 2.6 * np.tanh(1.5 * body["dry"]))
        benefit += 0.3 * _benefit(pressor, 0.5 + 1.6 * np.tanh(body["slack"]))
        healing = 0.028 + 0.018 * body["injury"] - 0.075 * logistic(3 * body["dry"])
        healing += effect * 0.028 * benefit
        self.drift(body, "injury", -healing, 0.05, rng)
        refilling = (body["usual_dry"] - body["dry"]) / 12 - effect * 0.01 * fluid
        self.drift(body, "dry", refilling, 0.18, rng)
        self.drift(body, "slack", (body["usual_slack"] - body["slack"]) / 12, 0.18, rng)
        body["squeeze"] = min(effect, 1) * pressor

    def prescribe(
        self, chart: dict[str, Floats], levels: Ints, at_round: bool, rng: np.random.Generator
    ) -> Ints:
        worry = np.tanh((76 - chart["mean_bp"]) / 25 + np.log(chart["lactate"] / 2) / 3)
        racing = np.tanh((chart["heart_rate"] - 96) / 15)
        habit, choice = rng.standard_normal((2, len(levels))), rng.random(len(levels))
        fluid = np.digitize(0.5 * (worry + racing) + habit[0], (-0.45, 0.2, 1.6, 2.5))
        pressor = np.digitize(1.1 * worry + habit[1], (1.2, 2.0, 2.6, 3.2))
        rewritten = choice < (0.9 if at_round else 0.08)
        return np.where(rewritten[:, None], np.c_[fluid, pressor], levels)

    def hazards(self, body: Body) -> tuple[Floats, Floats]:
        death = 0.0007 * np.exp(1.2 * body["injury"] + body["frailty"])
        return death, 0.035 * logistic(-1.5 * body["injury"])

    def later_death(self, body: Body) -> Floats:
        return logistic(-1.7 + 1.8 * body["injury"] + body["frailty"])


def _benefit(dose: Floats, need: Floats) -> Floats:
    """Zero without treatment, greatest where the dose meets the need, and negative in excess."""
    return 4 * np.tanh(dose * (need - dose / 2) / 4)
