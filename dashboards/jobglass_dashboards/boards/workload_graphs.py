"""The workload dashboard's graphs. They come from history, so they are full from the start."""

from jobglass_dashboards.kit import Api, Column, Panel, api, graph
from jobglass_dashboards.kit import formats as f
from jobglass_dashboards.kit.columns import override

SCOPE = ("cluster", "user", "project", "queue")
RATE = f.NUMBER


def _query(path: str) -> Api:
    return api(path, *SCOPE, timed=True)


def _against_everyone(
    id: int, title: str, description: str, path: str, field: str, colour: str
) -> Panel:
    everyone = "Everyone’s, on the right axis"
    columns = [
        Column("time", format=f.TIME),
        Column(field, "Mine", RATE),
        Column(f"everyone_{field}", everyone, RATE),
    ]
    colours = {"Mine": colour, everyone: f.MUTED}
    query = _query(path)
    panel = graph(id, title, description, query, columns, w=8, h=7, colours=colours)
    # One person's jobs would be a flat line on the whole cluster's scale.
    apart = {"custom.axisPlacement": "right", "custom.fillOpacity": 0, "custom.lineWidth": 1}
    panel.overrides.append(override(f"everyone_{field}", apart))
    return panel


def graphs() -> list[Panel]:
    rebuilt = "Rebuilt from the jobs’ own times, and from a sample of them past 50,000."
    levels, rates = "/workload/levels", "Attempts that ended, per hour, by their end time."

    def by_queue(id: int, title: str, description: str, path: str, format: f.Format) -> Panel:
        columns = [Column("time", format=f.TIME), Column("queue"), Column("value", format=format)]
        query, bars = _query(path), format is RATE
        panel = graph(id, title, description, query, columns, stacked=True, as_bars=bars)
        panel.defaults["custom"]["barAlignment"] = 1  # a bar covers the period after its time
        return panel

    return [
        _against_everyone(20, "Pending", f"Jobs waiting. {rebuilt}", levels, "pending", f.WARN),
        _against_everyone(
            21, "Running", f"Jobs running or suspended. {rebuilt}", levels, "running", f.BUSY
        ),
        _against_everyone(22, "Ended per hour", rates, "/workload/throughput", "per_hour", f.GOOD),
        by_queue(
            23,
            "My memory, by queue",
            f"Memory allocated to the chosen users’ running jobs. {rebuilt}",
            "/workload/memory",
            f.BYTES,
        ),
        by_queue(
            24, "My jobs ended per hour, by queue", rates, "/workload/throughput/queues", RATE
        ),
    ]
