"""Brings a database's tables up to date, with the Alembic revisions in versions/."""

from pathlib import Path

from sqlalchemy import Connection

from jobglass.errors import SourceError


def upgrade(connection: Connection, revision: str | None, name: str) -> None:
    """Runs inside the caller's transaction, so it happens whole or not at all."""
    # Imported here because nearly every start finds nothing to do.
    from alembic.operations import Operations
    from alembic.runtime.migration import MigrationContext
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(str(Path(__file__).parent))
    oldest_first = list(scripts.walk_revisions())[::-1]
    known = [None, *(script.revision for script in oldest_first)]
    if revision not in known:
        raise SourceError(
            f"{name} was written by a newer release of jobglass (schema {revision}); "
            "upgrade jobglass, or restore a backup"
        )
    context = MigrationContext.configure(connection)
    for script in oldest_first[known.index(revision) :]:
        script.module.upgrade(Operations(context))
        context.stamp(scripts, script.revision)
