"""The page that each alert's runbook link opens. It holds nothing about any job."""

from flask import Blueprint, Response

from jobglass.api.pages.render import render
from jobglass.insight.runbooks import RUNBOOKS

blueprint = Blueprint("runbooks", __name__)


@blueprint.get("/runbooks")
def runbooks() -> Response:
    return render("runbooks.html", runbooks=RUNBOOKS)
