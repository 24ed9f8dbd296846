"""Plans what `jobglass grafana install` does. Planning only reads, so a refusal changes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from jobglass import __version__
from jobglass.errors import JobglassError
from jobglass.settings import Settings
from jobglass.setup.change import Change
from jobglass.setup.grafana_api import Grafana, require_grafana, require_infinity
from jobglass.setup.grafana_rules import plan_rules
from jobglass_dashboards import boards
from jobglass_dashboards.kit import Sources
from jobglass_dashboards.kit.formats import Json
from jobglass_dashboards.kit.queries import PROMETHEUS
from jobglass_dashboards.provisioning import FOLDER, api_source

# These mark a dashboard and a data source as made by this command, and survive a save in Grafana.
TAG = "jobglass-installed"
SOURCE_MARK = "installedByJobglass"


@dataclass(frozen=True, kw_only=True)
class Wanted:
    settings: Settings
    server_url: str
    server_token: str
    prometheus: str | None = None  # a data source's name or uid
    api_uid: str = Sources.api
    folder_uid: str = FOLDER
    alerts: bool = False


def plan(grafana: Grafana, wanted: Wanted) -> list[Change]:
    grafana.secrets.append(wanted.server_token)
    require_grafana(grafana.health()[0])
    require_infinity(grafana.infinity_version())
    existing = grafana.get("/api/datasources", list[Json])
    source = _data_source(grafana, wanted, existing)
    sources = Sources(wanted.api_uid, _prometheus(grafana, wanted, existing))
    changes = [_folder(grafana, wanted.folder_uid), source]
    changes += _dashboards(grafana, sources, wanted.folder_uid)
    if wanted.alerts:
        changes += plan_rules(grafana, wanted.settings, sources.prometheus, wanted.folder_uid)
    return changes


def _prometheus(grafana: Grafana, wanted: Wanted, existing: list[Json]) -> str:
    """The one that is named, or was used last time, or is the only one, or has the agents' data."""
    found = [source for source in existing if source["type"] == PROMETHEUS]
    if not found:
        raise JobglassError(
            "Grafana has no Prometheus data source. Add the one that scrapes jobglass, under "
            "Connections > Data sources."
        )
    if wanted.prometheus:
        chosen = [each for each in found if wanted.prometheus in (each["uid"], each["name"])]
    else:
        url = (wanted.settings.prometheus_url or "").rstrip("/")
        last = grafana.find("/api/dashboards/uid/jobglass-job")
        used = source_uids(last, PROMETHEUS)
        chosen = (
            [each for each in found if each["uid"] in used]
            or [each for each in found if url and each["url"].rstrip("/") == url]
            or found
        )
    if len(chosen) != 1:
        names = ", ".join(f"{each['name']!r} (uid {each['uid']})" for each in found)
        raise JobglassError(
            f"Name the data source that scrapes jobglass with --prometheus: {names}"
        )
    return str(chosen[0]["uid"])


def source_uids(part: object, kind: str) -> set[str]:
    """The data sources of this type that a dashboard names anywhere."""
    if isinstance(part, dict):
        if part.get("type") == kind and "uid" in part:
            return {part["uid"]}
        part = list(part.values())
    return set().union(*(source_uids(p, kind) for p in part)) if isinstance(part, list) else set()


def _folder(grafana: Grafana, uid: str) -> Change:
    if there := grafana.find(f"/api/folders/{uid}"):
        return Change("unchanged", f"folder {there['title']}")
    create = partial(grafana.send, "POST", "/api/folders", {"uid": uid, "title": uid})
    return Change("create", f"folder {uid}", create)


def _data_source(grafana: Grafana, wanted: Wanted, existing: list[Json]) -> Change:
    source = api_source(wanted.server_url, wanted.server_token, wanted.api_uid)
    source["jsonData"][SOURCE_MARK] = True
    what, path = f"data source {source['name']} ({source['url']})", "/api/datasources"
    old = grafana.find(f"{path}/uid/{wanted.api_uid}")
    if old is None and all(each["name"] != source["name"] for each in existing):
        return Change("create", what, partial(grafana.send, "POST", path, source))
    if old and old.get("readOnly"):
        raise JobglassError(
            f"The data source {old['name']} comes from a provisioning file. Update the files with "
            "`jobglass grafana export`, or remove them and their data source first."
        )
    if old is None or not (old.get("jsonData") or {}).get(SOURCE_MARK):
        raise JobglassError(
            f"Grafana has a data source {(old or source)['name']} that this command did not make. "
            "Delete it, or give ours another uid and name with --api-uid."
        )
    # Always sent, since its secrets cannot be read back. What a site added, such as a CA, stays.
    source |= {"name": old["name"], "jsonData": old["jsonData"] | source["jsonData"]}
    return Change(
        "update", what, partial(grafana.send, "PUT", f"{path}/uid/{old['uid']}", old | source)
    )


def _dashboards(grafana: Grafana, sources: Sources, folder_uid: str) -> Iterator[Change]:
    for dashboard in boards.dashboards(sources):
        what = f"dashboard {dashboard['uid']}"
        dashboard["tags"] = [*dashboard["tags"], TAG]
        # With `overwrite`, Grafana would also replace anyone's dashboard of the same title.
        body = {"overwrite": False, "message": f"jobglass {__version__}"}
        save = partial(grafana.send, "POST", "/api/dashboards/db")
        there = grafana.find(f"/api/dashboards/uid/{dashboard['uid']}")
        if there is None:
            body |= {"dashboard": dashboard, "folderUid": folder_uid}
            yield Change("create", what, partial(save, body))
            continue
        old, meta = there["dashboard"], there["meta"]
        if meta.get("provisioned") or TAG not in (old.get("tags") or []):
            yield Change("keep", what, why=f"it is provisioned, or lacks the tag {TAG}")
        elif all(old.get(key) == value for key, value in dashboard.items()):
            yield Change("unchanged", what)
        else:
            dashboard |= {"id": old.get("id"), "version": old["version"]}
            body |= {"dashboard": dashboard, "folderUid": meta.get("folderUid", "")}
            yield Change("update", what, partial(save, body))
