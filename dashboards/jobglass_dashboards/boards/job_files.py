"""The job dashboard's logs, script and results."""

from jobglass_dashboards.boards.one_job import JOB
from jobglass_dashboards.kit import (
    SAME_TIME,
    Column,
    Panel,
    Row,
    api,
    cell,
    choice,
    downloads,
    logs,
    pager,
    row,
    table,
    textbox,
    to_board,
    to_url,
)
from jobglass_dashboards.kit import formats as f

FILES_PER_PAGE = 500
PAGING = " The newest lines load first: raise Log page for older ones, or use Log search."


def variables() -> list[f.Json]:
    return [
        textbox("log_search", "Log search"),
        pager("Log page"),
        textbox("path", "Folder"),
        textbox("file_search", "File search"),
        choice("hidden", "Dot files", {"false": "Hide", "true": "Show"}),
    ]


def _log(id: int, title: str, description: str, stream: str, h: int) -> Panel:
    node = ["node"] if stream == "node" else []
    query = api("/job/log", *JOB, *node, "page", stream=stream, q="${log_search:raw}")
    return logs(id, title, description + PAGING, query, w=10, h=h, extra=("id", "severity"))


def _downloads(id: int, kinds: str, h: int) -> Panel:
    return downloads(id, api("/job/links", *JOB, "node", "path", kind=kinds), h=h)


def _results() -> Panel:
    keep = (*JOB, "node", "log_search", "hidden")
    there = {"path": cell("folder"), "file_search": "", "offset": ""}
    folder = to_board("job", "Open this folder", *keep, time=SAME_TIME, **there)
    return table(
        66,
        "Files",
        "The job's working directory, read with its owner's rights. Nothing here changes a file. "
        f"It lists {FILES_PER_PAGE} at a time: use Skip rows, or File search, for the rest.",
        api(
            "/job/files",
            *JOB,
            "path",
            "hidden",
            "offset",
            q="${file_search:raw}",
            limit=str(FILES_PER_PAGE),
        ),
        [
            Column("name", "Name", link=folder),
            Column("type", "Type", width=80),
            Column("size_bytes", "Size", f.BYTES, 100),
            # As text, which keeps it in UTC whatever the browser's zone.
            Column("modified", "Modified (UTC)", width=190),
            Column("owner", "Owner", width=110),
            Column("view_url", "View", f.label("View"), 70, to_url("View", "view_url")),
            Column(
                "download_url",
                "Download",
                f.label("Download"),
                100,
                to_url("Download", "download_url"),
            ),
        ],
        w=20,
        h=10,
        empty="No files",
    )


def rows() -> list[Row]:
    log_panels = [
        _log(60, "Output", "The job's standard output.", "stdout", 12),
        _log(61, "Error", "The job's standard error.", "stderr", 12),
        _downloads(62, "stdout,stderr,node_logs,logs_zip", 19),
        _log(63, "Compute nodes", "The node daemons' lines about this job.", "node", 7),
        _log(64, "Head node", "The manager's lines about this job.", "head", 7),
    ]
    script = logs(65, "Script", "The script as it was submitted.", api("/job/script", *JOB), w=20)
    return [
        row(104, "Logs", log_panels, folded=True),
        row(105, "Script", [script, _downloads(68, "script", 12)], folded=True),
        row(106, "Results", [_results(), _downloads(67, "pick,results_zip", 10)], folded=True),
    ]
