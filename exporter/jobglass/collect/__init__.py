"""Pollers, the snapshot that they build, and the health of each source."""
