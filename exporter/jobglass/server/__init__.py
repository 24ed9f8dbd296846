"""Serves a site: one gunicorn worker with threads, so that there is one set of pollers."""

from jobglass.server.startup import run

__all__ = ["run"]
