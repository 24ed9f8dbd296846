"""The application: the API, /metrics and the pages for browsers."""

import logging
import pkgutil
from functools import partial
from importlib import import_module
from urllib.parse import urlsplit

import msgspec
from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from jobglass.api import routes
from jobglass.api.access import Access
from jobglass.api.endpoint import (
    ENDPOINTS,
    PREFIX,
    Endpoint,
    Explained,
    answer,
    require_scrape_token,
)
from jobglass.collect.site import Site
from jobglass.errors import JobglassError, NotOffered
from jobglass.metrics.exposition import Exposition
from jobglass.settings.secrets import read_secret

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 4 << 20
METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def load_routes() -> list[object]:
    found = pkgutil.iter_modules(routes.__path__, f"{routes.__name__}.")
    return [import_module(module.name) for module in found]


def create_app(site: Site, token: str, metrics: Exposition) -> Flask:
    app = Flask("jobglass.api", static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES
    # Infinity follows a redirect with the token attached, so there are none.
    app.url_map.strict_slashes = app.url_map.merge_slashes = False
    app.extensions.update(site=site, access=Access(site.settings.access))
    for module in load_routes():
        if blueprint := getattr(module, "blueprint", None):
            app.register_blueprint(blueprint)
    for path, route in ENDPOINTS.items():
        app.add_url_rule(PREFIX + path, f"api{path.replace('.', '_')}", partial(_api, route, token))
    token_file = site.settings.metrics.token_file
    app.extensions["scrape_token"] = read_secret(token_file) if token_file else None
    app.add_url_rule("/metrics", "metrics", partial(_metrics, metrics))
    app.register_error_handler(Exception, _error)
    # A proxy may pass the sub-path on or strip it. Both work.
    if sub_path := urlsplit(site.settings.public_url or "").path.rstrip("/"):
        app.wsgi_app = DispatcherMiddleware(app.wsgi_app, {sub_path: app.wsgi_app})  # type: ignore[method-assign]
    return app


def _json(value: object, status: int = 200) -> Response:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return Response(msgspec.json.encode(value), status, headers, mimetype="application/json")


def _api(route: Endpoint, token: str) -> Response:
    return _json(answer(route, request, token))


def _metrics(metrics: Exposition) -> Response:
    require_scrape_token(request)
    gzip = request.accept_encodings.quality("gzip") > 0
    headers = {"Vary": "Accept-Encoding"} | ({"Content-Encoding": "gzip"} if gzip else {})
    return Response(metrics.body(gzip=gzip), headers=headers, content_type=METRICS_TYPE)


def _error(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = _json({"error": error.description}, error.code or 500)
        response.headers.extend([pair for pair in error.get_headers() if pair[0] == "Allow"])
        if error.code == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response
    if isinstance(error, Explained):
        return _json({"error": str(error)}, error.status)
    if isinstance(error, JobglassError):
        return _json({"error": str(error)}, 404 if isinstance(error, NotOffered) else 503)
    # The rule, not the address: a signed link is a credential.
    log.error("cannot answer %s", request.url_rule, exc_info=error)
    return _json({"error": "internal error; see the server's log"}, 500)
