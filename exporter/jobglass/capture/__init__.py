"""Saves what a scheduler replies, with what is private replaced, for a bug report."""
