"""Runs the checks side by side, so that hangs do not add up, and reports them in order."""

import queue
import threading
import time
from collections.abc import Callable
from functools import partial

from jobglass import __version__
from jobglass.doctor import agents, files, grafana, links, people, prometheus, sources
from jobglass.doctor.findings import Finding, Findings, Subject, broken, ok, skipped, warning
from jobglass.errors import JobglassError
from jobglass.settings.loader import local_url

# Each request has its own time limit. This ends what that cannot, such as a name lookup.
TIMEOUTS_IN_ALL = 30


def examine(subject: Subject) -> Findings:
    checks: list[tuple[str, Callable[[], Findings]]] = []
    try:
        clusters = subject.rows("/checkup/clusters")
    except JobglassError as error:
        clusters = []
        yield broken(
            "server",
            str(error),
            "Give doctor the server's --config. If the server is down, or its token or settings "
            "have changed, restart it. `journalctl -u jobglass` says why it stopped.",
        )
        yield skipped("scheduler", "this and the links after it are checked through the server")
    else:
        yield _server(
            subject, [row["cluster"] for row in clusters], clusters[0]["jobglass_version"]
        )
        checks += [
            ("scheduler", partial(sources.check, subject)),
            ("admins", partial(people.check, subject)),
            *(("files", partial(files.check, subject, cluster)) for cluster in clusters),
            ("links", partial(links.check, subject)),
        ]
    checks.append(("prometheus", partial(prometheus.check, subject, clusters)))
    checks += [("agents", partial(agents.check, subject, cluster)) for cluster in clusters]
    checks.append(("grafana", partial(grafana.check, subject, clusters)))
    seconds = TIMEOUTS_IN_ALL * subject.timeout
    deadline = time.monotonic() + seconds
    for link, found in [(link, _start(link, check)) for link, check in checks]:
        try:
            while finding := found.get(timeout=max(0, deadline - time.monotonic())):
                yield finding
        except queue.Empty:
            yield broken(link, f"not finished after {seconds:g} s", "Try a longer --timeout.")


def _server(subject: Subject, served: list[str], version: str) -> Finding:
    at = local_url(subject.settings)
    named = [cluster.name for cluster in subject.settings.clusters]
    if version != __version__:
        return warning("server", f"{at} runs {version}, but this is {__version__}", "Restart it.")
    if named and set(named) != set(served):
        text = f"{at} serves {', '.join(served)}, but the settings name {', '.join(named)}"
        return broken("server", text, "Restart it, so that it reads these settings.")
    return ok("server", f"jobglass {version} at {at}")


def _start(link: str, check: Callable[[], Findings]) -> queue.SimpleQueue[Finding | None]:
    found: queue.SimpleQueue[Finding | None] = queue.SimpleQueue()

    def run() -> None:
        try:
            for finding in check():
                found.put(finding)
        except JobglassError as error:
            found.put(broken(link, str(error), "Mend the first break above, then try again."))
        except Exception as error:  # one odd reply must not hide the other links
            text = f"the check itself failed: {type(error).__name__}: {error}"
            found.put(broken(link, text, "This is a fault in jobglass. Please report it."))
        found.put(None)

    threading.Thread(target=run, daemon=True).start()
    return found
