"""Each address as one call of a project, or of its views. A call's arguments come as a JSON object."""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from fewlabel.encoders import PictureError
from fewlabel.workflows.project import Project, Views

_STATIC = Path(__file__).with_name("static")
# Named here, as a system's own table may be wrong, and a browser then refuses the file.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_SIDES = {"large": 900, "small": 240}  # of a picture, in pixels


def routes(project: Project) -> list[Route]:
    views = Views(project)
    calls: list[Callable[..., Any]] = [
        *(views.table, views.next_row, views.grid, views.suspect, views.labeled, views.progress, views.check),
        *(project.label, project.skip, project.review, project.undo, project.draw_check, project.answer),
        *(project.add_classes, project.rename, project.merge, project.export),
    ]

    def picture(request: Request) -> Response:
        size, column, row = request.path_params.values()
        try:
            return Response(project.rows.picture(column, row, _SIDES[size]), media_type="image/jpeg")
        except (PictureError, KeyError):
            return Response(status_code=404)

    files = {
        path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*") if path.suffix in _TYPES
    }
    return [
        *(Route(f"/{name.removesuffix('index.html')}", _asset(path)) for name, path in files.items()),
        *(Route(f"/api/{call.__name__}", _endpoint(call, views), methods=["POST"]) for call in calls),
        Route("/api/status", _endpoint(lambda: None, views), methods=["POST"]),
        Route("/picture/{size}/{column:int}/{row:int}", picture),
    ]


def _asset(path: Path) -> Callable[[Request], Response]:
    return lambda _: FileResponse(path, media_type=_TYPES[path.suffix])


def _endpoint(call: Callable[..., Any], views: Views) -> Callable[[Request], Any]:
    """The reply has the call's `result` or `error`, and always the project's `status`."""
    signature = inspect.signature(call)

    def reply(body: bytes) -> Response:
        try:
            content, code = {"result": call(**_arguments(body, signature))}, 200
        except ValueError as error:
            content, code = {"error": str(error)}, 400
        text = json.dumps(content | {"status": views.status()}, allow_nan=False)
        return Response(text, code, media_type=JSONResponse.media_type)

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(reply, await request.body())

    return endpoint


def _arguments(body: bytes, signature: inspect.Signature) -> dict[str, Any]:
    try:
        given = signature.bind(**json.loads(body or "{}")).arguments
    except TypeError as error:
        raise ValueError(f"The request does not fit: {error}.") from error
    for name, value in given.items():
        if not _fits(value, signature.parameters[name].annotation):
            raise ValueError(f"The request has a {name!r} of the wrong type.")
    return given


def _fits(value: Any, kind: Any) -> bool:
    outer, inner = get_origin(kind) or kind, get_args(kind)
    if outer is UnionType:
        return any(_fits(value, each) for each in inner)
    if type(value) is not outer:
        return False
    return not inner or all(_fits(item, inner[-1]) for item in (value.values() if outer is dict else value))
