"""Prometheus's HTTP service discovery for the node agents, from the schedulers' node lists."""

from flask import Blueprint, Response, jsonify, request
from werkzeug.exceptions import NotFound, ServiceUnavailable

from jobglass.api.endpoint import current_site, names, require_scrape_token
from jobglass.model import NodeState
from jobglass.schedulers.protocol import Ability

PATH = "/discovery/agents"

blueprint = Blueprint("discovery", __name__)


@blueprint.get(PATH)
def agents() -> Response:
    """One target for each node that is not powered down. `cluster` is a comma list."""
    require_scrape_token(request)
    site, wanted = current_site(), names(request.args.get("cluster", ""))
    if wanted and not wanted <= site.clusters.keys():
        raise NotFound(f"cluster: expected one of {', '.join(site.clusters)}")
    labels: dict[str, dict[str, str]] = {}
    for cluster in site.among(wanted):
        if not {Ability.AGENTS, Ability.NODES} <= cluster.scheduler.abilities:
            continue
        # Prometheus keeps its targets through an error, but an empty list would drop them all.
        if cluster.pollers["nodes"].health.last_success is None:
            raise ServiceUnavailable(f"The nodes of {cluster.name} have not been read yet.")
        for node in cluster.snapshot.nodes:
            if node.state is not NodeState.POWERED_DOWN:
                # By address, since an agent that is scraped twice would count twice.
                own = {"cluster": cluster.name, "node": node.name}
                labels.setdefault(site.agents.address(node), own)
    scheme = {"__scheme__": site.settings.agents.scheme}
    return jsonify([{"targets": [at], "labels": own | scheme} for at, own in labels.items()])
