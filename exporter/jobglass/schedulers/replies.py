"""Reads what a REST scheduler answered, and says what is wrong when it cannot."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from jobglass.errors import SourceError
from jobglass.model import Batch, Rejected

T = TypeVar("T")
R = TypeVar("R")

_TITLE = re.compile(r"<(?:title|Message)>([^<]{1,500})", re.IGNORECASE)
_MESSAGE = re.compile(r'"(?:Exception)?[Mm]essage"\s*:\s*("(?:[^"\\]|\\.){1,2000}")')
# Java and .NET cut text between the halves of a character, and one half would spoil a whole list.
_HALF = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)


class HttpError(SourceError):
    """The server was reached, and said no."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Reply:
    sender: str  # for messages: "HPC Pack at https://head"
    status: int
    headers: Mapping[str, str]  # looked up in any case
    body: bytes

    def json(self, kind: Any) -> Any:
        body = self.body
        if b"\\ud" in body or b"\\uD" in body:
            body = _HALF.sub(lambda found: found[1] or rb"\ufffd", body)
        try:
            return msgspec.json.decode(body, type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            if self.body.lstrip().startswith(b"<"):
                fault = "sent a web page or XML in place of JSON; check url"
            elif isinstance(error, msgspec.ValidationError):
                fault = f"sent JSON of another shape: {error}"
            elif "truncated" in str(error):
                fault = f"sent a reply that is cut short, after {len(self.body):,} bytes"
            else:
                fault = f"sent a reply that is not JSON ({error})"
            raise SourceError(f"{self.sender} {fault}") from None

    def complaint(self) -> str:
        """The server's own words in an error reply."""
        text = self.body[:65536].decode(errors="replace").strip()
        if found := _MESSAGE.search(text):
            text = found[1]
        elif text.startswith("<"):
            text = found[1] if (found := _TITLE.search(text)) else ""
        try:
            return msgspec.json.decode(text, type=str)
        except msgspec.DecodeError:
            return text


def read_each(
    records: Iterable[R],
    parse: Callable[[R], T],
    what: str,
    id_of: Callable[[R], str | None] = lambda record: None,
) -> Batch[T]:
    batch: Batch[T] = Batch()
    for record in records:
        try:
            batch.records.append(parse(record))
        except ValueError as error:  # which msgspec's errors are too
            run_id = id_of(record)
            name = f"{what} {run_id}" if run_id else what
            batch.rejected.append(Rejected(f"{name}: {error}", run_id))
    return batch
