"""The one door of the signed links. Each is checked here, and then handed to its page."""

from collections.abc import Callable

from flask import Blueprint, Response, request
from werkzeug.exceptions import HTTPException

from jobglass.api.endpoint import Call, Explained, current_access, current_site
from jobglass.api.links import LIFE_SECONDS, PATH, Kind, Link, Links, dashboard_url
from jobglass.api.pages import actions, downloads, export, results
from jobglass.api.pages.render import render
from jobglass.errors import JobglassError, NotOffered
from jobglass.files.owner import FileRefused

blueprint = Blueprint("signed", __name__)

PAGES: dict[Kind, Callable[[Call, Link], Response]] = {
    Kind.VIEW: results.view,
    Kind.DOWNLOAD: results.download,
    Kind.PICK: results.pick,
    Kind.RESULTS_ZIP: results.zip_folder,
    Kind.SCRIPT: downloads.script,
    Kind.LOG: downloads.log,
    Kind.LOGS_ZIP: downloads.logs_zip,
    Kind.DAEMON_LOG: downloads.daemon_log,
    Kind.DAEMON_ZIP: downloads.daemon_zip,
    Kind.CSV: export.job_list,
    Kind.ACTIONS: actions.confirm,
}
_STATUS = {"missing": 404, "invalid": 400, "too_large": 413, "busy": 503}


@blueprint.route(f"{PATH}<token>", methods=["GET", "POST"])
def follow(token: str) -> Response:
    site = current_site()
    link = Links(site).read(token)
    if link is None or (link.cluster and link.cluster not in site.clusters):
        text = "It was changed or cut short. Open it again from the dashboard."
        return _message(403, "This link is not valid", text, site.settings.grafana_url)
    back = dashboard_url(site, link)
    if site.clock() >= link.expires:
        text = f"Links last {LIFE_SECONDS // 60} minutes. Reload the dashboard for a new one."
        return _message(410, "This link has expired", text, back)
    request.max_form_memory_size = request.max_content_length
    try:
        return PAGES[link.kind](Call(site, current_access().viewer(link.login)), link)
    except JobglassError as error:
        return _message(_status(error), "That did not work", str(error), back)
    except HTTPException as error:
        return _message(error.code or 400, "That did not work", error.description or "", back)


def _status(error: JobglassError) -> int:
    if isinstance(error, FileRefused):
        return _STATUS.get(error.kind, 403)
    if isinstance(error, Explained):
        return error.status
    return 404 if isinstance(error, NotOffered) else 503


def _message(status: int, title: str, text: str, back: str | None) -> Response:
    return render("message.html", status, title=title, text=text, back=back)
