"""What the whole cluster shares out: the share tree, and licences."""

from collections.abc import Iterable, Mapping

from jobglass.model import Batch, Licence, Rejected, Share
from jobglass.schedulers.gridengine import markup, values


def parse_shares(text: str) -> Batch[Share]:
    """Reads `sge_share_mon -n`. Nodes that only group others are left out."""
    batch: Batch[Share] = Batch()
    projects: dict[str, str | None] = {}
    for line in filter(str.strip, text.splitlines()):
        node = dict(pair.partition("=")[::2] for pair in line.split("\t"))
        try:
            # A user's node names no project, but lies below the project's.
            project = node["project_name"] or projects.get(node["node_name"].rpartition("/")[0])
            projects[node["node_name"]] = project
            if node["project_name"] or node["user_name"]:
                share = Share(
                    project=project,
                    user=node["user_name"] or None,
                    shares=values.number(node["shares"]),
                    entitled_ratio=values.number(node["total%"]),
                    used_ratio=values.number(node["actual_share"]),
                    priority=values.number(node["short_target_share"]),
                )
                batch.records.append(share)
        except (ValueError, KeyError) as error:
            batch.rejected.append(Rejected(f"a line of sge_share_mon: {error}"))
    return batch


def parse_licences(chunks: Iterable[bytes], totals: Mapping[str, int]) -> Batch[Licence]:
    """Reads `qhost -xml -F`, whose host "global" has what is left of each."""
    batch: Batch[Licence] = Batch()
    free = {}
    for piece in markup.pieces(chunks, b"<host ", "qhost", "qhost"):
        if piece.startswith((b"<host name='global'", b'<host name="global"')):
            try:
                for entry in markup.parse(markup.through(piece, b"</host>")).iter("resourcevalue"):
                    free[entry.get("name")] = int(values.number((entry.text or "").split("(")[0]))
            except ValueError as error:
                batch.rejected.append(Rejected(f"the global host in qhost: {error}"))
    for name, total in totals.items():
        # More can be free than the total that was read earlier, if an admin has just raised it.
        used = total - free[name] if name in free and free[name] <= total else None
        batch.records.append(Licence(feature=name, total=total, used=used))
    return batch
