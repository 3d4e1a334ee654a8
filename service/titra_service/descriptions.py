"""What the service says about a model, and so what a caller must send it."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

from titra.actions import Action
from titra.bundle import REPORT
from titra.task import Feature, Task
from titra_service.catalog import Entry, Served


class FeatureInfo(Struct):
    """A value outside `low` to `high` is set aside as implausible, with a warning."""

    name: str
    static: bool
    required: bool
    unit: str | None
    low: float | None
    high: float | None
    hold: str | None
    per_window: str
    categories: tuple[str, ...]
    codes: tuple[str, ...]


class TreatmentInfo(Struct):
    name: str
    unit: str | None
    per_window: str
    cuts: tuple[float, ...]
    codes: tuple[str, ...]


class Gain(Struct):
    """Percentage points fewer adverse outcomes than under the clinicians, with a 95% interval."""

    estimate: float
    low: float
    high: float


class ModelInfo(Struct):
    name: str
    version: str
    digest: str
    live: Annotated[str | None, Meta(description="The version that is being served.")]
    versions: list[str]
    shadow: str | None
    silent: bool
    problem: Annotated[str | None, Meta(description="Why the registry's word is not followed.")]
    description: str
    created: Annotated[datetime, Meta(tz=True)]
    method: str
    simulated: bool
    verdict: str
    verdict_reasons: list[str]
    summary: str
    gain: Gain
    alert_share: float
    has_report: bool
    step: str
    anchor: str | None
    timezone: str | None
    horizon: int
    features: list[FeatureInfo]
    treatments: list[TreatmentInfo]
    actions: list[Action]
    input_schema: Annotated[
        dict[str, Any], Meta(description="A JSON Schema of this model's request made of windows.")
    ]
    examples: Annotated[list[dict[str, Any]], Meta(description="Requests about synthetic stays.")]


class UnservedModel(Struct):
    name: str
    problem: str | None


class ModelList(Struct):
    models: list[ModelInfo]
    unserved: list[UnservedModel]


def describe(model: Served, entry: Entry) -> ModelInfo:
    bundle = model.bundle
    task, manifest, evidence = bundle.task, bundle.manifest, bundle.manifest.evidence
    return ModelInfo(
        name=bundle.name,
        version=bundle.version,
        digest=bundle.digest,
        live=entry.live.bundle.version if entry.live else None,
        versions=entry.versions,
        shadow=entry.live.shadow.version if entry.live and entry.live.shadow else None,
        silent=model.silent,
        problem=entry.problem,
        description=task.description,
        created=manifest.created,
        method=manifest.method,
        simulated=manifest.simulated,
        verdict=evidence.verdict,
        verdict_reasons=evidence.reasons,
        summary=evidence.sentence(),
        gain=Gain(**evidence.gain.model_dump()),
        alert_share=evidence.alert_share,
        has_report=(bundle.path / REPORT).is_file(),
        step=task.step,
        anchor=None if task.anchor is None else f"{task.anchor:%H:%M}",
        timezone=task.timezone,
        horizon=bundle.policy.horizon,
        features=[_feature(name, feature) for name, feature in task.columns.items()],
        treatments=_treatments(task),
        actions=[action for action in model.actions.values() if action],
        input_schema=input_schema(task),
        examples=manifest.examples,
    )


def input_schema(task: Task) -> dict[str, Any]:
    columns = task.columns.items()
    doses = {name: _number(treatment.unit) for name, treatment in task.treatments.items()}
    window = {
        "features": _object({name: _value(f) for name, f in columns if not f.static}),
        "treatments": _object(doses),
    }
    request = {
        "stay_id": {"type": "string", "minLength": 1, "maxLength": 256},
        "step": {"const": task.step},
        "static": _object({name: _value(f) for name, f in columns if f.static}),
        "windows": {"type": "array", "minItems": 1, "items": _object(window)},
        "first_eligible_window": {"type": "integer", "minimum": 0},
    }
    return _object(request) | {"required": ["stay_id", "windows"]}


def _feature(name: str, f: Feature) -> FeatureInfo:
    low, high = f.range or (None, None)
    return FeatureInfo(
        name, f.static, f.required, f.unit, low, high, f.hold, f.per_window, f.categories, f.codes
    )


def _treatments(task: Task) -> list[TreatmentInfo]:
    return [
        TreatmentInfo(name, t.unit, t.per_window, t.cuts_at(task.step_hours), t.codes)
        for name, t in task.treatments.items()
    ]


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _value(feature: Feature) -> dict[str, Any]:
    return {"enum": [*feature.categories, None]} if feature.categories else _number(feature.unit)


def _number(unit: str | None) -> dict[str, Any]:
    return {"type": ["number", "null"]} | ({"description": f"In {unit}."} if unit else {})
