"""The OpenAPI document. FastAPI supplies the paths; the bodies come from the msgspec structs."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from titra_service.problems import MEDIA_TYPE, Problem
from titra_service.web import JSON

Schema = dict[str, Any]

ERRORS = {
    400: "The request is not valid HTTP, or was cut short.",
    401: "The key is missing, unknown or revoked.",
    403: "The key lacks the scope.",
    404: "There is no such model, version, decision or job.",
    409: "The request conflicts with the present state.",
    413: "The request is past a limit on bytes, items or events.",
    415: "The body's format or encoding is not one that this route reads.",
    422: "An input is wrong; `field` names it.",
    429: "The key is past its rate limit.",
    503: "The audit store or the model is unavailable, or the queue is full. Try again.",
}
KEYED, WITH_BODY = (401, 403, 404, 422, 429, 503), (400, 413, 415)
_TYPE = "x-type"
_TYPES: dict[str, Any] = {"Problem": Problem}


def described(
    operation: str,
    returns: Any = None,
    body: Any = None,
    *,
    status: int = 200,
    errors: Iterable[int] = (),
    keyed: bool = True,
    examples: Mapping[str, object] | None = None,
    takes: Iterable[str] = (),
    gives: Iterable[str] = (),
) -> dict[str, Any]:
    """Arguments for a route's decorator. `takes` and `gives` are media types besides JSON."""
    problem = {MEDIA_TYPE: _holding(Problem)}
    codes = sorted({*errors, *(KEYED if keyed else ()), *(WITH_BODY if body else ())})
    content = _content(returns, gives)
    responses: Schema = {
        str(status): {"description": "Done."} | ({"content": content} if content else {})
    }
    responses |= {str(code): {"description": ERRORS[code], "content": problem} for code in codes}
    extra: Schema = {"x-responses": responses} | ({} if keyed else {"security": []})
    if body:
        extra["requestBody"] = {"required": True, "content": _content(body, takes)}
    if examples:
        shown = {name: {"value": value} for name, value in examples.items()}
        extra["requestBody"]["content"][JSON]["examples"] = shown
    summary = operation.replace("_", " ").capitalize()
    names = {"operation_id": operation, "summary": summary}
    return names | {"status_code": status, "openapi_extra": extra}


def document(app: FastAPI) -> Schema:
    found = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    references, schemas = msgspec.json.schema_components(
        _TYPES.values(), ref_template="#/components/schemas/{name}"
    )
    for path in found["paths"].values():
        for operation in path.values():
            operation["responses"] = operation.pop("x-responses")
            for parameter in operation.get("parameters", ()):
                parameter["schema"] = _without_null(parameter["schema"])
    key = {"type": "http", "scheme": "bearer", "description": "From `titra keys create`."}
    found["components"] = {"schemas": schemas, "securitySchemes": {"key": key}}
    found["security"] = [{"key": []}]
    return for_generators(found, dict(zip(_TYPES, references, strict=True)))


def for_generators(node: Any, references: Mapping[str, Schema]) -> Any:
    """Fill in the types, and state what client generators would otherwise get wrong."""
    if isinstance(node, list):
        return [for_generators(item, references) for item in node]
    if not isinstance(node, dict):
        return node
    if _TYPE in node:
        return references[node[_TYPE]]
    node = {key: for_generators(value, references) for key, value in node.items()}
    if node.get("type") == "number":
        node["format"] = "double"
    if "default" in node and not node["default"]:
        # A generated client would send the default itself, or require the field.
        del node["default"]
    if isinstance(node.get("description"), str):
        node["description"] = " ".join(node["description"].split())
    return node


def _holding(kind: Any) -> Schema:
    _TYPES[kind.__name__] = kind
    return {"schema": {_TYPE: kind.__name__}}


def _content(kind: Any, others: Iterable[str]) -> Schema:
    raw = {"schema": {"type": "string", "format": "binary"}}
    text = {"schema": {"type": "string"}}
    return ({JSON: _holding(kind)} if kind else {}) | {
        other: text if other.startswith("text/") else raw for other in others
    }


def _without_null(schema: Schema) -> Schema:
    """A parameter is left out, never null."""
    options = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
    return options[0] if options else {k: v for k, v in schema.items() if k != "title"}
