"""The reference for the API: an OpenAPI document, and a page that sums it up."""

import inspect
import json
from typing import Any

import msgspec

from jobglass import __version__
from jobglass.api.app import load_routes
from jobglass.api.endpoint import ENDPOINTS, PREFIX, Endpoint
from jobglass.reference.layout import GENERATED, page, table

_REF = "#/components/schemas/{name}"
_CONVENTIONS = """Every route is a GET that takes `Authorization: Bearer TOKEN` and `viewer=LOGIN`,
and replies `{"rows": [...], "total": N, "as_of": TIME}`, with a `warning` when something is missing
from the rows. Rows are flat, ids are strings, times are RFC 3339 in UTC, ratios run from 0 to 1,
and unknown is null. An empty parameter counts as absent, as does `null` for an optional number,
and an unknown one is ignored. `from` may not be later than `to`.

A bad parameter is a 400 with `{"error": REASON}`. Grafana discards the body of an error, so routes
about one job answer an expected state, such as a log not yet written or a viewer who may not read
it, with a 200 and one row that explains."""
_ERRORS = {
    "400": "A bad parameter.",
    "401": "The token is missing or wrong.",
    "403": "The viewer may not see this.",
    "404": "There is no such thing.",
    "503": "A source is down.",
}
_VIEWER = {"type": "string", "description": "The Grafana login. Without it, only public data."}


def _routes() -> list[Endpoint]:
    load_routes()
    return [ENDPOINTS[path] for path in sorted(ENDPOINTS)]


def openapi() -> dict[str, Any]:
    routes = _routes()
    rows, schemas = msgspec.json.schema_components([r.row for r in routes], ref_template=_REF)
    schemas["Error"] = _object({"error": {"type": "string"}})
    return {
        "openapi": "3.1.0",
        "info": {"title": "jobglass", "version": __version__, "description": _CONVENTIONS},
        "servers": [{"url": PREFIX}],
        "security": [{"token": []}],
        "paths": {r.path: {"get": _operation(r, row)} for r, row in zip(routes, rows, strict=True)},
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {
                code: _reply(text, {"$ref": _REF.format(name="Error")})
                for code, text in _ERRORS.items()
            },
            "schemas": schemas,
        },
    }


def openapi_text() -> str:
    """Indented only so far that a row's fields or a route's parameters take one line."""

    def dump(value: object, depth: int) -> str:
        if depth == 4 or not isinstance(value, dict):
            return json.dumps(value, ensure_ascii=False)
        lines = (f'{" " * (depth + 1)}"{key}": {dump(v, depth + 1)}' for key, v in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{' ' * depth}}}"

    return dump(openapi(), 0) + "\n"


def markdown() -> str:
    rows = (
        (
            f"`{route.path}`",
            (inspect.getdoc(route.view) or "").partition("\n\n")[0],
            " ".join(f"`{name}`" for name in route.query.__struct_encode_fields__),
        )
        for route in _routes()
    )
    example = (
        'curl -H "Authorization: Bearer $(cat /var/lib/jobglass/token)" \\\n'
        f"  'http://127.0.0.1:9750{PREFIX}/jobs?viewer=root&state=failed&limit=5'"
    )
    return page(
        "# API",
        f"The routes are under `{PREFIX}`. [openapi.json](openapi.json) has every parameter's "
        f"limits and every row's fields.\n{GENERATED}",
        f"```sh\n{example}\n```",
        _CONVENTIONS,
        table(("Route", "Gives", "Parameters"), rows),
    )


def _operation(route: Endpoint, row: dict[str, Any]) -> dict[str, Any]:
    _, found = msgspec.json.schema_components([route.query], ref_template=_REF)
    query = found[route.query.__name__]
    parameters = [
        {
            "name": name,
            "in": "query",
            "required": name in query["required"],
            "schema": _plain(schema, found),
        }
        for name, schema in {"viewer": _VIEWER, **query["properties"]}.items()
    ]
    reply = _object(
        {
            "rows": {"type": "array", "items": row},
            "total": {"type": "integer"},
            "as_of": {"type": "string", "format": "date-time"},
        }
    )
    reply["properties"]["warning"] = {"type": "string"}
    errors = {code: {"$ref": f"#/components/responses/{code}"} for code in _ERRORS}
    errors["414"] = {"description": "The address is over 8,190 bytes. This reply is not JSON."}
    return {
        "description": inspect.getdoc(route.view),
        "parameters": parameters,
        "responses": {"200": _reply("The rows.", reply), **errors},
    }


def _plain(schema: dict[str, Any], found: dict[str, Any]) -> dict[str, Any]:
    """A parameter cannot be null, and its choices are written out in place."""
    if "anyOf" in schema:
        schema = next(part for part in schema["anyOf"] if part != {"type": "null"})
    return found[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _reply(description: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
