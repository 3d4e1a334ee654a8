"""A small model built by hand, whose every answer can be worked out by eye.

The embedding is the scaled heart rate. Under 85 is state 0, which is unimportant; 85 to 115 is
state 1, which advises action 6; 115 to 145 is state 2, which advises action 12 (forbidden while
potassium is under 3 or unknown); above that is state 3, with no supported action.
"""

from datetime import UTC, datetime

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from titra.bundle import Manifest, bundle_files
from titra.encoder import Encoder
from titra.evidence import Evidence, Interval
from titra.familiarity import Familiarity
from titra.features import Featuriser
from titra.policy import Policy
from titra.states import StateTable
from titra.taskfile import parse_task
from titra.windows import Windows

TASK = """
name = "toy"
step = "4h"
max_windows = 20

[outcome]
adverse = "died"
rewards = { good = 100, adverse = 0 }

[treatments.fluids]
unit = "mL"
per_window = "total"
cuts_per_hour = [125, 250, 500]
codes = ["9863"]

[treatments.vasopressor]
unit = "ug/kg/min"
per_window = "peak"
cuts = [0.08, 0.20, 0.45]
max = 5
codes = ["7512"]

[features]
age = { static = true }
heart_rate = { unit = "/min", range = [0, 250], hold = "4h", codes = ["8867-4"], required = true }
lactate = { unit = "mmol/L", range = [0, 30], hold = "8h", codes = ["2524-7"] }
potassium = { unit = "mmol/L", range = [1, 15], codes = ["2823-3"] }

[[safety]]
treatment = "vasopressor"
max_level = 1
feature = "potassium"
below = 3.0
"""
NAN = float("nan")


def toy_policy(text=TASK):
    task = parse_task(text)
    featuriser = Featuriser(
        task,
        log_offset=np.full(4, NAN, np.float32),
        mean=np.float32([65, 100, 2, 4]),
        scale=np.float32([15, 30, 2, 1]),
        missing_rate=np.float32([0, 0, 0.3, 0.1]),
    )
    familiarity = Familiarity(
        np.full(4, -4.0), np.full(4, 4.0), np.eye(4), np.array([40.0]), np.full(4, 6), np.array([1])
    )
    q = np.full((4, 25), NAN, np.float32)
    q[0, [0, 5]], q[1, [0, 6]], q[2, [6, 12]] = (90, 90.1), (80, 85), (60, 70)
    supported = ~np.isnan(q)
    clinicians = np.float32([90, 82, 64, 40])[:, None] + np.float32([0, -3, 3])
    table = StateTable(
        centroids=np.float32([[-1], [0], [1], [2]]),
        q=q,
        behaviour=((supported + 0.01) / (supported + 0.01).sum(1, keepdims=True)).astype("f4"),
        support=(50 * supported).astype(np.int32),
        unimportant=np.array([True, False, False, False]),
        value=clinicians + np.float32([[1], [3], [6], [0]]),
        clinicians_value=clinicians,
        share=np.float32([0.4, 0.3, 0.2, 0.1]),
        profile=np.float32([[0, -1, 0, 0], [0, 0, 0, 0], [0, 1, 1, 0], [0, 2, 2, 0]]),
    )
    return Policy(featuriser, familiarity, _picks_column(1, len(featuriser.names)), table, 20)


def toy_manifest(supported=True):
    evidence = Evidence(
        verdict="supported" if supported else "unsupported",
        reasons=[] if supported else ["The gain's interval includes 0."],
        gain=Interval(estimate=2.0, low=0.5 if supported else -0.5, high=3.5),
        method="a hand-made example",
        patients=5000,
        effective_patients=2000,
        alert_share=0.3,
        adverse_rate=0.2,
    )
    window = {"features": {"heart_rate": 101}, "treatments": {"fluids": 0, "vasopressor": 0}}
    return Manifest(
        created=datetime.now(UTC),
        method="tabular",
        preset="quick",
        seed=0,
        settings={},
        data_hash="0" * 64,
        simulated=True,
        libraries={},
        evidence=evidence,
        examples=[{"stay_id": "example-1", "static": {"age": 71}, "windows": [window]}],
    )


def add_toy(registry, supported=True, name="toy"):
    """Register a new version of the toy model and return its bundle."""
    policy = toy_policy(TASK.replace('"toy"', f'"{name}"'))
    return registry.add(policy.task, bundle_files(policy, toy_manifest(supported), "<p>Toy</p>"))


def toy_windows(*stays):
    """Each stay is a list of (age, heart_rate, lactate, potassium, fluids, vasopressor)."""
    rows = np.float32([row for stay in stays for row in stay])
    lengths = np.array([len(stay) for stay in stays])
    return Windows(lengths, rows[:, :4], rows[:, 4:], np.zeros(len(stays), int))


def _picks_column(column, width):
    weights = numpy_helper.from_array(np.eye(width, dtype=np.float32)[:, [column]], "w")
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["embedding"])],
        "toy",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", width])],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["rows", 1])],
        [weights],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    return Encoder(model.SerializeToString())
