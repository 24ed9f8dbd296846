"""The body of /metrics. Its bulk is rendered and compressed once a poll, not once a scrape."""

import logging
import struct
import threading
from collections.abc import Callable, Iterable
from typing import NamedTuple

from isal import isal_zlib

from jobglass import __version__
from jobglass.collect.cluster import Cluster
from jobglass.collect.site import Site
from jobglass.metrics.catalogue import BUILD_INFO, METRICS
from jobglass.metrics.jobs import JobSeries
from jobglass.metrics.status import capacity, status
from jobglass.metrics.text import Series, header, lines
from jobglass.metrics.totals import job_totals, unused_cpu

log = logging.getLogger(__name__)

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"


class _Block(NamedTuple):
    """Text, with its deflated form left open so that more can follow in one gzip stream."""

    plain: list[bytes]
    deflated: bytes


def _block(plain: list[bytes]) -> _Block:
    packer = isal_zlib.compressobj(1, wbits=-15)
    pieces = [packer.compress(piece) for piece in plain]
    return _Block(plain, b"".join([*pieces, packer.flush(isal_zlib.Z_FULL_FLUSH)]))


def _families(clusters: Iterable[Series]) -> list[bytes]:
    """The format wants all of one metric's samples together, whatever their cluster."""
    found = list(clusters)
    pieces = []
    for metric in METRICS:
        if samples := [series[metric] for series in found if series.get(metric)]:
            pieces += [header(metric), *samples]
    return pieces


def _checksum(pieces: list[bytes], value: int = 0) -> int:
    for piece in pieces:
        value = isal_zlib.crc32(piece, value)
    return value


class Exposition:
    def __init__(self, site: Site, extra: Callable[[Site], bytes] | None = None) -> None:
        """`extra` gives further whole families, and is called whenever a listing changes."""
        self._site, self._extra = site, extra
        self._job_series = {name: JobSeries(name, site.settings.metrics) for name in site.clusters}
        # What each part was rendered from, and the result.
        self._parts: dict[tuple[str, str], tuple[tuple[object, ...], Series]] = {}
        self._jobs = _block([])
        self._bulk: tuple[list[_Block], int] = ([], 0)

    def start(self) -> None:
        self.refresh()
        threading.Thread(target=self._follow, name="metrics", daemon=True).start()

    def refresh(self) -> None:
        clusters = list(self._site.clusters.values())
        if any([self._render_jobs(cluster) for cluster in clusters]):  # noqa: C419 (do them all)
            jobs = _families(self._parts[cluster.name, "jobs"][1] for cluster in clusters)
            self._jobs = _block([*jobs, self._extra(self._site)] if self._extra else jobs)
        rest = _block(_families(self._render_rest(cluster) for cluster in clusters))
        self._bulk = [self._jobs, rest], _checksum(self._jobs.plain + rest.plain)

    def body(self, *, gzip: bool) -> list[bytes]:
        blocks, checksum = self._bulk
        site = self._site
        fresh = _families(
            [
                {BUILD_INFO: lines(BUILD_INFO, [(f'version="{__version__}"', 1)])},
                *(status(c, site.recorder.report(c.name)) for c in site.clusters.values()),
            ]
        )
        tail = b"".join(fresh)
        plain = [*(piece for block in blocks for piece in block.plain), tail]
        if not gzip:
            return plain
        size = sum(map(len, plain)) & 0xFFFFFFFF
        end = isal_zlib.compress(tail, 1, -15) + struct.pack(
            "<II", _checksum([tail], checksum), size
        )
        return [_GZIP_HEADER, *(block.deflated for block in blocks), end]

    def _follow(self) -> None:
        while True:
            self._site.changed.wait()
            self._site.changed.clear()
            try:
                self.refresh()
            except Exception:
                log.exception("cannot render the metrics")

    def _is_new(self, key: tuple[str, str], inputs: tuple[object, ...]) -> bool:
        return key not in self._parts or self._parts[key][0] != inputs

    def _render_jobs(self, cluster: Cluster) -> bool:
        snapshot, key = cluster.snapshot, (cluster.name, "jobs")
        inputs = (snapshot.listing, [queue.name for queue in snapshot.queues])
        if not self._is_new(key, inputs):
            return False
        series = job_totals(snapshot, self._site.settings, usage_expected=cluster.usage.expected)
        self._parts[key] = inputs, series | self._job_series[cluster.name].render(snapshot.listing)
        return True

    def _render_rest(self, cluster: Cluster) -> Series:
        snapshot, key = cluster.snapshot, (cluster.name, "rest")
        unused = self._site.recorder.report(cluster.name).unused_cpu_seconds
        inputs = (snapshot.nodes, snapshot.licences, unused)
        if self._is_new(key, inputs):
            waste = unused_cpu(cluster.name, unused, self._site.settings.metrics.user_label)
            self._parts[key] = inputs, capacity(snapshot) | waste
        return self._parts[key][1]
