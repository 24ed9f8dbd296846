"""Follows a signed link at the public address, as a browser would."""

import requests

from jobglass.api.links import PATH
from jobglass.collect.prometheus import describe_failure
from jobglass.doctor.findings import Findings, Subject, broken, ok, warning
from jobglass.setup.answers import is_loopback

REMEDY = (
    "Set `public_url` to the address that browsers reach, and `listen` to match. A reverse proxy "
    "must pass on /link/ below it. Then restart the server."
)


def check(subject: Subject) -> Findings:
    # A list that no job is in: the link is real, and the reply is one line.
    (row,) = subject.rows("/jobs/links", kind="csv", state="suspended", queue="jobglass doctor")
    if not row["url"]:
        remedy = "The server's account must be able to read and write `link-key` in `data_dir`."
        yield broken("links", f"the server cannot sign one: {row['label']}", remedy)
        return
    base = row["url"].rpartition(PATH)[0]
    try:
        with requests.Session() as session:
            session.trust_env = False  # this host's web proxy is not the browsers'
            reply = session.get(
                row["url"],
                timeout=subject.timeout,
                verify=subject.ca_file or True,
                allow_redirects=False,
            )
    except requests.exceptions.SSLError as error:
        remedy = "Serve a certificate for that name. If its authority is private, give --ca-file."
        yield broken("links", f"{base} {describe_failure(error)}", remedy)
        return
    except (OSError, ValueError) as error:
        yield broken("links", f"{base} {describe_failure(error)}", REMEDY)
        return
    grafana = subject.grafana.url if subject.grafana else subject.settings.grafana_url
    if reply.is_redirect or reply.status_code == 401:
        text = f"{base} answered {reply.status_code}, so the link could not be followed"
        yield warning("links", text, f"That is fine if a proxy asks for a login. If not: {REMEDY}")
    elif "This link is not valid" in reply.text:
        yield broken("links", f"{base} is another jobglass server, or changes addresses", REMEDY)
    elif not reply.ok or "text/csv" not in reply.headers.get("Content-Type", ""):
        yield broken("links", f"{base} answered {reply.status_code}, and not with the file", REMEDY)
    elif is_loopback(base) and grafana and not is_loopback(grafana):
        yield warning("links", f"{base} works only in a browser on this machine", REMEDY)
    elif base.startswith("http:") and not is_loopback(base):
        text = f"{base} works, but links and users' files cross the network unencrypted"
        yield warning("links", text, "Set `tls`, or put an HTTPS proxy in front.")
    else:
        yield ok("links", f"a signed link works at {base}")
