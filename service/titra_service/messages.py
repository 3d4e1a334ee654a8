"""The bodies of scoring requests and answers. The OpenAPI document is made from these."""

from datetime import datetime
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from titra.actions import Action
from titra.explain import Explanation
from titra_service.problems import Problem

STORABLE = r"^[^\x00]*$"
LONGEST_LABEL = 256
Label = Annotated[str, Meta(min_length=1, max_length=LONGEST_LABEL, pattern=STORABLE)]
Number = Annotated[float, Meta(ge=-1e30, le=1e30)]
Time = Annotated[datetime, Meta(tz=True)]
Values = Annotated[
    dict[str, Number | str | None],
    Meta(description="By name: a number in the model's unit, a category's name, or null."),
]


class Window(Struct, forbid_unknown_fields=True, gc=False):
    """What was measured and given in one window. An absent or null feature is missing, and such a
    treatment is unknown."""

    features: Values | UnsetType = UNSET
    treatments: dict[str, Number | None] | UnsetType = UNSET


class Event(Struct, forbid_unknown_fields=True, gc=False):
    """A measurement or a dose. A dose with no value is unknown."""

    time: Time
    code: Label
    value: Annotated[Number | Label | None, Meta(description="A number, or text.")] = None
    unit: Label | None = None
    end_time: Time | None = None
    available_time: Time | None = None


class RecommendRequest(Struct, forbid_unknown_fields=True, gc=False):
    """One stay, in either of two forms. `windows` lists its finished windows from its start, oldest
    first. Or `events` lists its raw events, with `start`, `decision_time` and
    `treatments_recorded`."""

    stay_id: Label
    step: Annotated[Label, Meta(description="Refused unless it is the model's.")] | UnsetType = (
        UNSET
    )
    static: Values | UnsetType = UNSET
    windows: list[Window] | UnsetType = UNSET
    first_eligible_window: (
        Annotated[
            int,
            Meta(
                ge=0, le=10**6, description="With windows: no advice before this one is finished."
            ),
        ]
        | UnsetType
    ) = UNSET
    events: list[Event] | UnsetType = UNSET
    start: Time | UnsetType = UNSET
    decision_time: Time | UnsetType = UNSET
    eligible_from: Time | UnsetType = UNSET
    treatments_recorded: (
        Annotated[bool, Meta(description="Whether a window without a dose event was untreated.")]
        | UnsetType
    ) = UNSET


class BatchRequest(Struct, forbid_unknown_fields=True):
    items: list[RecommendRequest]


class ModelVersion(Struct, frozen=True, gc=False):
    name: str
    version: str


class Value(Struct, gc=False):
    """The expected final reward from here under the served policy, with its 95% interval, and
    under the clinicians."""

    estimate: float
    low: float
    high: float
    clinicians: float


class Decision(Struct, gc=False):
    """Advice for the window after the newest one, or the reasons for giving none."""

    decision_id: str
    stay_id: str
    model: ModelVersion
    defer: bool
    defer_reasons: Annotated[
        tuple[str, ...], Meta(description="Later releases may add reasons, so this is no enum.")
    ]
    action: Action | None
    candidate: Annotated[
        Action | None, Meta(description="The advice, where only the model's verdict withholds it.")
    ]
    value: Value | None
    state: int | None
    warnings: tuple[str, ...]
    window: Annotated[int, Meta(description="The newest window that was read, from 0.")]
    simulated: Annotated[bool, Meta(description="Whether the model learned from simulated data.")]
    explanation: Explanation | UnsetType = UNSET


class Result(Struct):
    """One item's `decision`, or its `error`. An error has the `stay_id` too, if it was read."""

    decision: Decision | UnsetType = UNSET
    error: Problem | UnsetType = UNSET
    stay_id: str | UnsetType = UNSET


class BatchResponse(Struct):
    results: list[Result]
