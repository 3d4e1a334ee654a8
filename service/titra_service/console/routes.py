"""The console: static pages that call the API with the key that their user gives."""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from titra_service.problems import Refusal

_FILES = {file.name: file for file in Path(__file__).with_name("static").iterdir()}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
# A report is shown in a frame, which inherits this policy, and its styles and images are inline.
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src data:; frame-src blob:; form-action 'none'; base-uri 'none'"
)
_HEADERS = {"content-security-policy": _POLICY, "x-frame-options": "DENY"}

router = APIRouter(include_in_schema=False)


@router.get("/console")
async def page() -> Response:
    return await asset("index.html")


@router.get("/console/{name}")
async def asset(name: str) -> Response:
    if not (file := _FILES.get(name)):
        raise Refusal(404, "The console has no such file.")
    return FileResponse(file, media_type=_TYPES[file.suffix], headers=_HEADERS)
