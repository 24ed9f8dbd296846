"""A stand-in for Grafana with Infinity, written from Grafana's HTTP API reference and source.

It is not Grafana. It keeps to the published routes, statuses and shapes, changes what it stores
as Grafana does, and really sends each query on to the data source's address.
"""

import copy
import itertools
import re
import threading
from urllib.parse import urlencode

import requests
from flask import Flask, abort, make_response, request
from werkzeug.exceptions import NotFound
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import WSGIRequestHandler, make_server

from jobglass_dashboards.kit.queries import INFINITY

RULES = "/api/v1/provisioning/alert-rules"
RULE_NEEDS = "orgID folderUID ruleGroup title condition data noDataState execErrState for"


def refuse(status, message):
    abort(make_response({"message": message}, status))


class Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class Serving:
    """A WSGI application on loopback, in a thread."""

    def __init__(self, app, **options):
        self._server = make_server("127.0.0.1", 0, app, True, request_handler=Quiet, **options)
        scheme = "https" if options.get("ssl_context") else "http"
        self.url = self.origin = f"{scheme}://127.0.0.1:{self._server.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()


class Grafana(Serving):
    """Lives below /grafana. Tests change its attributes, as an admin would its state."""

    token = "glsa_standInToken_0123"
    login = "sa-1-jobglass"

    def __init__(self, prometheus_url="http://prometheus.invalid", **options):
        self.version, self.infinity, self.role = "13.2.3", "3.11.1", "Admin"
        self.allow_embedding = False
        self.folders, self.sources, self.dashboards, self.rules = {}, {}, {}, {}
        self.writes, self.queries = [], []
        self._ids = itertools.count(1)
        self.add_source("site-prom", name="Metrics", type="prometheus", url=prometheus_url)
        app = Flask(__name__)
        app.before_request(self._guard)
        app.after_request(self._headers)
        for method, path, view in (
            ("GET", "/api/health", lambda: {"database": "ok", "version": self.version}),
            ("GET", "/api/user", lambda: {"login": self.login, "orgId": 3}),
            ("GET", "/api/org", lambda: {"id": 3, "name": "HPC"}),
            ("GET", "/api/plugins/<name>/settings", self._plugin),
            ("GET", "/api/folders/<uid>", lambda uid: self._one(self.folders, uid)),
            ("POST", "/api/folders", self._add_folder),
            ("GET", "/api/datasources", lambda: list(map(self._shown, self.sources))),
            ("GET", "/api/datasources/uid/<uid>", self._shown),
            ("POST", "/api/datasources", self._add_source),
            ("PUT", "/api/datasources/uid/<uid>", self._put_source),
            ("GET", "/api/dashboards/uid/<uid>", lambda uid: self._one(self.dashboards, uid)),
            ("POST", "/api/dashboards/db", self._save_dashboard),
            ("GET", RULES, lambda: list(self.rules.values())),
            ("POST", RULES, self._save_rule),
            ("PUT", f"{RULES}/<uid>", self._save_rule),
            ("POST", "/api/ds/query", self._query),
        ):
            app.add_url_rule(path, f"{method} {path}", view, methods=[method])
        super().__init__(DispatcherMiddleware(NotFound(), {"/grafana": app}), **options)
        self.url += "/grafana"

    def state(self):
        return copy.deepcopy((self.folders, self.sources, self.dashboards, self.rules))

    def add_source(self, uid, **fields):
        usual = {"name": uid, "url": "", "jsonData": {}, "secureJsonData": {}, "readOnly": False}
        self.sources[uid] = usual | {"id": next(self._ids), "uid": uid, "version": 1} | fields

    def _guard(self):
        if request.path == "/api/health":
            return
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            refuse(401, "Invalid API key")
        if request.path.startswith(("/api/datasources", RULES)) and self.role != "Admin":
            refuse(403, "You'll need additional permissions to perform this action.")
        if request.method != "GET" and request.path != "/api/ds/query":
            self.writes.append(f"{request.method} {request.path}")

    def _headers(self, response):
        if not self.allow_embedding:
            response.headers["X-Frame-Options"] = "deny"
        return response

    def _one(self, table, uid):
        return table.get(uid) or refuse(404, "not found")

    def _plugin(self, name):
        if name != INFINITY or not self.infinity:
            refuse(404, "Plugin not found, no installed plugin with that id")
        return {"id": name, "type": "datasource", "info": {"version": self.infinity}}

    def _add_folder(self):
        if request.json["uid"] in self.folders:
            refuse(409, "a folder with the same uid already exists")
        self.folders[request.json["uid"]] = request.json
        return request.json

    def _shown(self, uid):
        source = dict(self._one(self.sources, uid))
        secrets = source.pop("secureJsonData")
        return source | {"secureJsonFields": dict.fromkeys(secrets, True)}

    def _add_source(self):
        body = request.json
        if any(body[key] == old[key] for old in self.sources.values() for key in ("name", "uid")):
            refuse(409, "data source with the same name already exists")
        self.add_source(**body)
        return {"message": "Datasource added", "datasource": self._shown(body["uid"])}

    def _put_source(self, uid):
        old, body = self._one(self.sources, uid), request.json
        if old["readOnly"]:
            refuse(403, "Cannot update read-only data source")
        if body.get("version", old["version"]) < old["version"]:
            refuse(409, "Datasource has already been updated by someone else.")
        secrets = old["secureJsonData"] | body.get("secureJsonData", {})
        self.add_source(**body | {"secureJsonData": secrets, "version": old["version"] + 1})
        return {"message": "Datasource updated", "datasource": self._shown(uid)}

    def _save_dashboard(self):
        body = request.json
        board, folder = body["dashboard"], body.get("folderUid", "")
        old = self.dashboards.get(board["uid"])
        if folder and folder not in self.folders:
            refuse(400, "folder not found")
        if old and old["meta"]["provisioned"]:
            refuse(400, "Cannot save provisioned dashboard")
        if (
            old
            and not body.get("overwrite")
            and board.get("version") != old["dashboard"]["version"]
        ):
            refuse(412, "The dashboard has been changed by someone else")
        for uid, other in list(self.dashboards.items()):
            place = other["meta"]["folderUid"], other["dashboard"]["title"]
            if uid != board["uid"] and place == (folder, board["title"]):
                if not body.get("overwrite"):
                    refuse(412, "A dashboard with the same name in the folder already exists")
                del self.dashboards[uid]
        board["id"] = old["dashboard"]["id"] if old else next(self._ids)
        board["version"] = old["dashboard"]["version"] + 1 if old else 1
        meta = {"folderUid": folder, "provisioned": False}
        self.dashboards[board["uid"]] = {"dashboard": board, "meta": meta}
        return {"status": "success", "uid": board["uid"], "version": board["version"]}

    def _save_rule(self, uid=None):
        rule = request.json
        if uid:
            self._one(self.rules, uid)
        elif rule["uid"] in self.rules:
            refuse(409, "a conflicting alert rule is found")
        if not rule.keys() >= set(RULE_NEEDS.split()) or rule["folderUID"] not in self.folders:
            refuse(400, "invalid alert rule")
        if not re.fullmatch(r"[\w-]{1,40}", rule["uid"]):
            refuse(400, "invalid UID")
        for step in rule["data"]:
            step["queryType"] = ""
            step["model"] = {"intervalMs": 1000, "maxDataPoints": 43200} | step["model"]
        rule["for"] = {"60m": "1h", "0m": "0s"}.get(rule["for"], rule["for"])
        added = {"isPaused": False, "keep_firing_for": "0s", "notification_settings": None}
        if "X-Disable-Provenance" not in request.headers:
            added["provenance"] = "api"
        self.rules[rule["uid"]] = added | {"id": next(self._ids), "record": None} | rule
        return self.rules[rule["uid"]], 200 if uid else 201

    def _query(self):
        body, results = request.json, {}
        for query in body["queries"]:
            self.queries.append(query)
            try:
                frames = self._run(query, int(body["from"]), int(body["to"]), results)
                results[query["refId"]] = {"status": 200, "frames": frames}
            except (requests.RequestException, LookupError) as error:
                results[query["refId"]] = {"status": 500, "error": str(error.args[0])}
        return {"results": results}, 400 if any("error" in r for r in results.values()) else 200

    def _run(self, query, start, end, earlier):
        uid = query["datasource"]["uid"]
        if uid == "__expr__":  # only the reference is checked
            return earlier[query["expression"]].get("frames", [])
        source = self.sources.get(uid) or refuse(404, "Data source not found")
        with requests.Session() as http:
            http.trust_env = False
            if source["type"] == INFINITY:
                return self._infinity(http, source, query)
            return self._prometheus(http, source, query, start / 1000, end / 1000)

    def _infinity(self, http, source, query):
        options, secrets = source["jsonData"], source["secureJsonData"]
        params = {each["key"]: each["value"] for each in query["url_options"]["params"]}
        if name := options.get("secureQueryName1"):  # applied last
            params[name] = secrets["secureQueryValue1"].replace("${__user.login}", self.login)
        url = f"{source['url']}{query['url']}?{urlencode(params)}"
        if not url.startswith(tuple(options.get("allowedHosts") or [""])):
            raise LookupError("requested URL is not allowed")
        bearer = {"Authorization": f"Bearer {secrets.get('bearerToken')}"}
        reply = http.get(url, headers=bearer, timeout=30)
        if not reply.ok:  # the body is discarded
            raise LookupError(f"{reply.status_code} {reply.reason}")
        rows = reply.json()[query["root_selector"]] if query["root_selector"] else [reply.json()]
        columns = sorted(query["columns"], key=lambda each: each["text"]) if rows else []
        values = [[row.get(each["selector"]) for row in rows] for each in columns]
        fields = [{"name": each["text"]} for each in columns]
        return [{"schema": {"fields": fields}, "data": {"values": values}}]

    def _prometheus(self, http, source, query, start, end):
        form, path = {"query": query["expr"], "time": end}, "query"
        if query.get("range"):
            form |= {"start": start, "end": end, "step": query.get("intervalMs", 1000) / 1000}
            path = "query_range"
        reply = http.post(f"{source['url']}/api/v1/{path}", form, timeout=30).json()
        if reply["status"] != "success":
            raise LookupError(f"{reply['errorType']}: {reply['error']}")
        result = reply["data"]["result"]
        frames = []
        for series in [{"value": result}] if reply["data"]["resultType"] == "scalar" else result:
            times, values = zip(*series.get("values") or [series["value"]], strict=True)
            fields = [{"name": "Time"}, {"name": "Value", "labels": series.get("metric")}]
            frames.append({"schema": {"fields": fields}, "data": {"values": [times, values]}})
        return frames
