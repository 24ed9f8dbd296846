"""Copies one history into another database."""

from collections.abc import Callable

import sqlalchemy as sa

from jobglass.history.database import Database, insert_many
from jobglass.history.results import Stored
from jobglass.history.schema import clusters, finished, jobs, open_runs, withdrawn
from jobglass.history.writer import Writer, batches, read_entries


def count_rows(database: Database) -> int:
    with database.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(jobs)) or 0


def copy_history(source: Database, target: Database, progress: Callable[[int], None]) -> Stored:
    """Leaves the source as it is, and merges with what the target has, so it can be run again."""
    stored = Stored()
    # One moment of the source, so that its cursors and counters belong to its jobs.
    with source.reading() as old:
        for ids in batches(old.scalars(sa.select(jobs.c.id).order_by(jobs.c.id))):
            entries = read_entries(old, jobs.c.id.between(ids[0], ids[-1])).values()
            for cluster in {entry.job.cluster for entry in entries}:
                with target.writing(cluster) as new:
                    ours = (entry for entry in entries if entry.job.cluster == cluster)
                    Writer(new, cluster, stored=stored).store(ours)
            progress(len(ids))
        for cluster in old.scalars(sa.select(clusters.c.cluster)).all():
            with target.writing(cluster) as new:
                if new.scalar(clusters.select().where(clusters.c.cluster == cluster)):
                    continue  # a server already records it there, with counters of its own
                for table in (clusters, finished, open_runs, withdrawn):
                    rows = old.execute(table.select().where(table.c.cluster == cluster))
                    insert_many(new, table, table.c.keys(), [tuple(row) for row in rows])
    return stored
