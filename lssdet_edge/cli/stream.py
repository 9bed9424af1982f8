"""`lssdet stream`. The runtime is imported late, so that a signal is already handled while it loads."""

from __future__ import annotations

import signal
import threading
from argparse import Namespace

STOPPING = (signal.SIGTERM, signal.SIGINT)


def run(args: Namespace) -> int:
    stop = threading.Event()

    def drain(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends it at once, which the log also survives
        # Not here: the handler runs in the main thread, which may be holding the event's lock.
        threading.Thread(target=stop.set).start()

    before = {number: signal.signal(number, drain) for number in STOPPING}
    try:
        from lssdet_edge.cli.streaming import stream

        stream(args, stop)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return 0
