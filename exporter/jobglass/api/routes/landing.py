"""The page at /, which needs no token and so shows only what /metrics does."""

from flask import Blueprint, Response

from jobglass import __version__
from jobglass.api.endpoint import current_site
from jobglass.api.pages.render import render
from jobglass.api.routes.health import health_rows
from jobglass.settings.loader import public_url

blueprint = Blueprint("landing", __name__)


@blueprint.get("/")
def landing() -> Response:
    site = current_site()
    clusters = [
        (cluster, health_rows(site, frozenset({name}))) for name, cluster in site.clusters.items()
    ]
    return render(
        "landing.html",
        clusters=clusters,
        version=__version__,
        base=public_url(site.settings) if site.settings.public_url else "",
        grafana=site.settings.grafana_url,
    )
