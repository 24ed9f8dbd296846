"""The shapes that Hadoop's JSON takes, which vary with the release and the route."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from jobglass.errors import SourceError
from jobglass.model.times import YEAR_2000, YEAR_2100
from jobglass.schedulers.replies import Reply

T = TypeVar("T")

Amount = Annotated[int, Meta(ge=-(2**40), le=2**40)]  # -1 once an application has ended
GPU = "yarn.io/gpu"


def decode(raw: Raw | bytes, kind: type[T]) -> T:
    """Not strict, since some routes write numbers as text."""
    return msgspec.json.decode(raw, type=kind, strict=False)


def items(reply: Reply, outer: str, inner: str) -> list[Raw]:
    """The list in {outer: {inner: [...]}}.

    Some routes leave out the outer key, write a list of one as its item, or an empty one as null.
    """
    found: dict[str, Raw] = reply.json(dict[str, Raw] | None) or {}
    try:
        if outer in found:
            empty = bytes(found[outer]) in (b"null", b'""')
            found = {} if empty else msgspec.json.decode(found[outer], type=dict[str, Raw])
        if found and inner not in found:
            raise ValueError(f"it has no `{inner}`")
        raw = found.get(inner, Raw(b"null"))
        if bytes(raw).startswith(b"{"):
            return [raw]
        listed: list[Raw] | None = msgspec.json.decode(raw, type=list[Raw] | None)
    except ValueError as error:
        raise SourceError(f"{reply.sender} sent JSON of another shape: {error}") from None
    return listed or []


def each(value: Any, *keys: str) -> list[Any]:
    """Follows these keys through objects and lists alike, and gives all that they lead to."""
    values = value if isinstance(value, list) else [] if value is None else [value]
    if not keys:
        return values
    objects = (one for one in values if isinstance(one, dict))
    return [found for one in objects for found in each(one.get(keys[0]), *keys[1:])]


def seconds(milliseconds: int | None) -> int | None:
    """None for 0 and -1, which mean not yet."""
    if milliseconds is None or milliseconds <= 0:
        return None
    if not YEAR_2000 < milliseconds // 1000 < YEAR_2100:
        raise ValueError("a time is not in milliseconds of this century")
    return milliseconds // 1000


def iso_seconds(text: Any) -> int | None:
    try:
        return int(datetime.fromisoformat(text).timestamp())
    except (TypeError, ValueError, OverflowError):  # UNLIMITED
        return None


def positive(number: int) -> int | None:
    return number if number > 0 else None


def size(megabytes: int) -> int | None:
    return megabytes << 20 if megabytes > 0 else None


def host_of(address: str | None) -> str | None:
    """The host in host:port, or in an http address."""
    host = (address or "").rpartition("//")[2].partition(":")[0]
    return host if host and all(c.isalnum() or c in "._-" for c in host) else None


class Resource(Struct, rename="camel"):
    memory: Amount = 0
    v_cores: Amount = 0
    virtual_cores: Amount = 0  # in place of vCores, in the requests of Hadoop 2
    resource_informations: Any = None

    @property
    def gpus(self) -> int | None:
        """None on a cluster that does not schedule them."""
        for found in each(self.resource_informations, "resourceInformation"):
            if isinstance(found, dict) and found.get("name") == GPU:
                count: int = msgspec.convert(found.get("value"), Amount, strict=False)
                return max(0, count)
        return None


def total_gpus(resources: Iterable[Resource | None]) -> int | None:
    counts = [resource.gpus for resource in resources if resource]
    return sum(filter(None, counts)) if any(count is not None for count in counts) else None
