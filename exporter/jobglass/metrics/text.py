"""Prometheus's text format, written directly: the client library takes seconds at this size."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from jobglass.metrics.catalogue import Metric

# Each metric's sample lines, without its HELP and TYPE.
Series = dict[Metric, bytes]
Key = tuple[str, ...]

MAX_LABEL_LENGTH = 128


@lru_cache(maxsize=1 << 14)
def clean(value: str | None) -> str:
    """A label value, escaped. Add samples up by cleaned values, so that no series comes twice."""
    text = (value or "")[:MAX_LABEL_LENGTH].encode(errors="replace").decode()
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def label_text(names: Iterable[str], values: Iterable[str]) -> str:
    return ",".join(f'{name}="{value}"' for name, value in zip(names, values, strict=True))


def lines(metric: Metric, samples: Iterable[tuple[str, float | None]]) -> bytes:
    """Takes label texts and values. An unknown value gives no sample."""
    name = metric.name
    text = [f"{name}{{{labels}}} {value}\n" for labels, value in samples if value is not None]
    return "".join(text).encode()


def keyed_lines(metric: Metric, cluster: str, samples: Mapping[Key, float | None]) -> bytes:
    """Takes the cleaned values of the labels after `cluster`."""
    names = metric.labels
    return lines(metric, [(_label_text(names, cluster, k), v) for k, v in samples.items()])


@lru_cache(maxsize=1 << 15)
def _label_text(names: Key, cluster: str, values: Key) -> str:
    return label_text(names, (cluster, *values))


def header(metric: Metric) -> bytes:
    return f"# HELP {metric.name} {metric.help}\n# TYPE {metric.name} {metric.kind}\n".encode()
