"""Signed links: how a browser, which has neither the token nor a login, reaches private data."""

import hashlib
import hmac
import secrets
import threading
from enum import StrEnum
from typing import Any
from urllib.parse import urlencode

import msgspec
from itsdangerous import BadData, URLSafeSerializer
from msgspec import Struct

from jobglass.api.endpoint import Call
from jobglass.collect.site import Site
from jobglass.files.owner import LINK_KEY
from jobglass.model import Job
from jobglass.settings.loader import public_url
from jobglass.settings.secrets import ensure_secret

LIFE_SECONDS = 15 * 60
# A token may start with a dot, and many proxies refuse a path with such a part.
PATH = "/link/v1"

_making_key = threading.Lock()


class Kind(StrEnum):
    VIEW = "view"
    DOWNLOAD = "download"
    PICK = "pick"
    RESULTS_ZIP = "results_zip"
    SCRIPT = "script"
    LOG = "log"
    LOGS_ZIP = "logs_zip"
    DAEMON_LOG = "daemon_log"
    DAEMON_ZIP = "daemon_zip"
    CSV = "csv"
    ACTIONS = "actions"


class Link(Struct, frozen=True, omit_defaults=True):
    """Says who asked for what. It grants nothing: rights are checked again when it is used."""

    kind: Kind
    login: str
    expires: int
    cluster: str = ""
    job_id: str = ""
    attempt: str = ""
    target: str = ""  # a path, a stream or a node
    filters: dict[str, Any] | None = None  # for a list of jobs
    once: str = ""  # tells one actions link from every other


class Links:
    def __init__(self, site: Site) -> None:
        self._site = site
        with _making_key:  # a dashboard's first panels all ask at once
            key = ensure_secret(site.data_dir / LINK_KEY)
        self._serializer = URLSafeSerializer(
            key,
            salt="jobglass.link",
            signer_kwargs={"digest_method": hashlib.sha256, "key_derivation": "hmac"},
            serializer_kwargs={"ensure_ascii": True},  # a file's name need not be UTF-8
        )

    def url(self, call: Call, kind: Kind, job: Job | None = None, **fields: Any) -> str:
        if job:
            fields |= {"cluster": job.cluster, "job_id": job.job_id, "attempt": job.attempt}
        if kind is Kind.ACTIONS:
            fields["once"] = secrets.token_urlsafe(12)
        link = Link(kind, call.viewer.login, int(self._site.clock()) + LIFE_SECONDS, **fields)
        token = self._serializer.dumps(msgspec.to_builtins(link))
        return f"{public_url(self._site.settings)}{PATH}{token}"

    def read(self, token: str) -> Link | None:
        """None unless this server signed exactly this token. It may have expired."""
        # Compared as text, since base64 has more than one spelling of the same signature.
        given = token.encode(errors="replace")
        signed = self._serializer.make_signer().sign(given.rpartition(b".")[0])
        try:
            genuine = hmac.compare_digest(signed, given)
            return msgspec.convert(self._serializer.loads(token), Link) if genuine else None
        except (BadData, msgspec.ValidationError):
            return None


def dashboard_url(site: Site, link: Link) -> str | None:
    """The dashboard that the link came from."""
    if not site.settings.grafana_url:
        return None
    variables = {"cluster": link.cluster, "job_id": link.job_id, "attempt": link.attempt}
    board = "job" if link.job_id else "cluster"
    if link.filters is not None and not link.job_id:
        board = "queue"
        variables = {k: v for k, v in link.filters.items() if k not in ("from", "to")}
    pairs = [
        (f"var-{name}", value)
        for name, text in variables.items()
        for value in (
            text.split(",") if name in ("cluster", "user", "project", "queue") else [text]
        )
        if value not in ("", "*", ".*")
    ]
    return f"{site.settings.grafana_url.rstrip('/')}/d/jobglass-{board}?{urlencode(pairs)}"
