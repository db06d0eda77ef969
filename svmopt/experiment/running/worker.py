"""The worker process: it reads jobs from its parent, and answers with its id, progress and results."""

import faulthandler
import os
import pickle
import sys
from collections.abc import Callable
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any

_ORPHAN_SECONDS = 10.0


def main() -> None:
    # The pipes move to descriptors of their own, so that a solver may print or read as it likes.
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable()
    pickle.dump(os.getpid(), outbox)
    outbox.flush()

    from svmopt.experiment.running.job import Allow, Message
    from svmopt.experiment.running.measure import Bench

    def send(message: Message) -> None:
        if isinstance(message, Allow):
            # If the parent is gone and compiled code holds the interpreter, only this timer can end us.
            faulthandler.dump_traceback_later(message.seconds + _ORPHAN_SECONDS, exit=True)
        pickle.dump(message, outbox, pickle.HIGHEST_PROTOCOL)
        outbox.flush()

    orders: SimpleQueue[Any] = SimpleQueue()
    Thread(target=_listen, args=[inbox, orders.put], daemon=True).start()
    bench = Bench(send)
    while True:
        result = bench.run(*orders.get())
        faulthandler.cancel_dump_traceback_later()
        send(result)


def _listen(inbox: IO[bytes], deliver: Callable[[Any], None]) -> None:
    """Pass on the parent's orders, and end the process as soon as the parent has gone."""
    try:
        while True:
            deliver(pickle.load(inbox))
    except Exception as error:
        print(f"no more jobs can be read: {error!r}", file=sys.stderr, flush=True)
    finally:
        os._exit(1)


if __name__ == "__main__":
    main()
