"""The recorder process. The server starts it, and it ends when the server's pipe closes."""

import gc
import logging
import os
import pickle
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection

from jobglass import process
from jobglass.collect.recording.keeper import Keeper
from jobglass.collect.recording.messages import Orders, Receipt
from jobglass.history import History, database_url
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.registry import SCHEDULERS, make_scheduler

NICENESS = 5


def _answer(keeper: Keeper, server: Connection) -> None:
    reported = None
    try:
        while True:
            changes = server.recv()
            stored = keeper.store(changes) if any(changes) else True
            report = keeper.report
            server.send(Receipt(stored, None if report is reported else report))
            reported = report
    except (EOFError, OSError):
        pass  # the server has gone
    except Exception:
        logging.exception("the recorder failed")
    os.kill(os.getpid(), signal.SIGTERM)  # so that no cluster is left quietly unrecorded


def _keep_up(keeper: Keeper, interval: float) -> None:
    while True:
        keeper.catch_up()
        time.sleep(interval)


def _end(*_: object) -> None:
    process.end_all()
    os._exit(0)  # a transaction that is under way is simply lost, cursor and all


def main() -> None:
    signal.signal(signal.SIGTERM, _end)
    orders: Orders = pickle.load(sys.stdin.buffer)
    os.nice(NICENESS)
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("jobglass").setLevel(orders.log_level)
    SCHEDULERS.update(orders.schedulers)
    settings = orders.settings
    history = History(database_url(settings, orders.data_dir))
    gc.freeze()
    gc.set_threshold(50_000)  # a page makes many rows, and no cycles
    for cluster in settings.clusters:
        context = Context(cluster, orders.data_dir)
        report = orders.reports[cluster.name]
        keeper = Keeper(settings, context, make_scheduler(context), history, orders.started, report)
        server = Connection(orders.sockets[cluster.name])
        threading.Thread(target=_answer, args=(keeper, server), daemon=True).start()
        threading.Thread(target=_keep_up, args=(keeper, cluster.interval), daemon=True).start()
    sys.stdin.buffer.read()
    _end()


if __name__ == "__main__":
    main()
