"""Cuts a command's output into records.

Slurm escapes nothing, and a job's name can hold any byte but NUL. So fields end with a token
that is made up for each call, which no name can know.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from jobglass.errors import SourceError
from jobglass.model import Batch, Rejected

T = TypeVar("T")
Row = dict[str, bytes]

MAX_RECORD_BYTES = 16 << 20  # Slurm limits its longest field, the command line, to 2 MiB


def new_token(size: int = 8) -> str:
    # squeue would take a leading digit or dot for a width.
    return "~" + secrets.token_hex(size)


def split(chunks: Iterable[bytes], ending: bytes, program: str) -> Iterator[list[bytes]]:
    """The records that each chunk completes, without their ending."""
    rest = b""
    for chunk in chunks:
        records = (rest + chunk).split(ending)
        rest = records.pop()
        if len(rest) > MAX_RECORD_BYTES:
            raise SourceError(f"{program} printed a record of over {MAX_RECORD_BYTES >> 20} MiB")
        yield records
    if rest.strip():
        raise _cut_off(program)


def rows(
    chunks: Iterable[bytes], token: str, names: Sequence[str], program: str
) -> Iterator[Row | Rejected]:
    """Records whose every field ends with the token. The first field must not be free text."""
    mark = token.encode()
    held: list[bytes] = []
    for pieces in split(chunks, mark + b"\n", program):
        for piece in pieces:
            fields = piece.split(mark)
            # A field that begins with a newline looks like the end of its record.
            if held and len(held) + len(fields) <= len(names):
                fields = [*held, b"\n" + fields[0], *fields[1:]]
            elif held:
                yield Rejected(f"{program} printed {len(held)} fields of {len(names)}")
            held = []
            if len(fields) < len(names):
                held = fields
            elif len(fields) > len(names):
                yield Rejected(f"{program} printed {len(fields)} fields of {len(names)}")
            else:
                fields[0] = last_line(fields[0])
                yield dict(zip(names, fields, strict=True))
    if held:
        raise _cut_off(program)


def last_line(first_field: bytes) -> bytes:
    """Drops what came before a record, such as the banner of a site's wrapper script."""
    return first_field.rpartition(b"\n")[2]


def parse_each(found: Iterable[Row | Rejected], parse: Callable[[Row], T], what: str) -> Batch[T]:
    batch: Batch[T] = Batch()
    for row in found:
        if isinstance(row, Rejected):
            batch.rejected.append(row)
            continue
        try:
            batch.records.append(parse(row))
        except ValueError as error:
            batch.rejected.append(Rejected(f"{what}: {error}"))
    return batch


def _cut_off(program: str) -> SourceError:
    return SourceError(f"{program}'s output ended in the middle of a record")
