"""Chance without state: the same words give the same throw, in any process and any order."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import TypeVar

T = TypeVar("T")
Span = tuple[float, float]


def throw(words: str) -> bytes:
    """32 dice, each from 0 to 255."""
    return blake2b(words.encode(), digest_size=32).digest()


def between(die: int, low: float, high: float) -> float:
    return low + (high - low) * die / 255


def pick(die: int, choices: Sequence[T]) -> T:
    return choices[die * len(choices) // 256]
