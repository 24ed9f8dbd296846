"""Ended jobs, in SQLite or PostgreSQL."""

from jobglass.history.database import database_url
from jobglass.history.history import History
from jobglass.history.results import Bin, NodeOutcome, Percentiles, Stored, Totals

__all__ = ["Bin", "History", "NodeOutcome", "Percentiles", "Stored", "Totals", "database_url"]
