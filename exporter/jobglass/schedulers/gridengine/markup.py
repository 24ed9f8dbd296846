"""Grid Engine's XML, which is parsed one record at a time because users can make it invalid."""

import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, ParseError, fromstring

from jobglass.errors import SourceError

MAX_RECORD_BYTES = 128 << 20  # an array's record holds each of its running tasks

_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ROOT = re.compile(rb"<(\w+)")


def parse(fragment: bytes) -> Element:
    """An element that holds the fragment's elements. Inside it, no entity can be declared."""
    text = _ILLEGAL.sub("\ufffd", fragment.decode(errors="replace")).replace("%lt;", "&lt;")
    try:
        return fromstring(f"<record>{text}</record>")
    except ParseError as error:
        raise ValueError(f"invalid XML: {error}") from None


def fields(element: Element) -> dict[str, str]:
    return {child.tag: child.text or "" for child in element}


def texts(element: Element, path: str) -> tuple[str, ...]:
    return tuple(found.text for found in element.iterfind(path) if found.text)


def pieces(chunks: Iterable[bytes], start: bytes, program: str, *roots: str) -> Iterator[bytes]:
    """Cuts a reply before each `start`, and yields all but the head.

    Users cannot forge a tag, since "<" is always escaped. Raises SourceError unless the reply is
    one whole document with one of these roots.
    """
    head: bytes | None = None
    held = bytearray()
    for chunk in chunks:
        held += chunk
        if len(held) > MAX_RECORD_BYTES:
            raise SourceError(f"{program} printed a record of over {MAX_RECORD_BYTES >> 20} MiB")
        if held.find(start, -len(chunk) - len(start)) < 0:
            continue
        *whole, rest = bytes(held).split(start)
        held[:] = rest
        for piece in whole:
            if head is None:
                head = piece
            else:
                yield start + piece
    rest = bytes(held)
    found = _ROOT.search(rest if head is None else head)
    root = found[1].decode() if found else None
    if root not in roots:
        said = b" ".join(re.sub(rb"<[^>]*>", b" ", (head or rest)[:1000]).split())
        raise SourceError(f"{program} failed: {said.decode(errors='replace')[:300] or 'no reply'}")
    if not rest.rstrip().endswith(f"</{root}>".encode()):
        raise SourceError(f"the reply of {program} was cut short")
    if head is not None:
        yield start + rest


def through(piece: bytes, end: bytes) -> bytes:
    """The piece up to its closing tag, without what lies between it and the next record."""
    return b"".join(piece.partition(end)[:2])
