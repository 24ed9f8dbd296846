"""Failures that are expected, and whose text is written for the person who must mend them."""


class JobglassError(Exception):
    """Shown as one line, without a traceback. The text never holds a credential."""


class SourceError(JobglassError):
    """A scheduler, database or other source did not give a usable answer."""


class NotOffered(JobglassError):
    """The scheduler, or this site's setup, has no such ability."""
