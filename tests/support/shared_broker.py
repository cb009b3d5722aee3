"""One Apache Kafka broker for a whole run, however many processes run its tests.

pytest's first process owns it, since that one outlives every xdist worker. It starts when a test
first asks, so a run without such a test needs no Java.
"""

import threading
from contextlib import ExitStack
from multiprocessing.connection import Client, Listener

from tests.support import servers


class BrokerHost:
    def __init__(self):
        self._listener = Listener(family="AF_UNIX", backlog=64)
        self._running = ExitStack()
        self._starting = threading.Lock()
        self._answer = None
        self.address = self._listener.address
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        with self._starting:
            self._running.close()

    def _serve(self):
        while True:
            with self._listener.accept() as asker:
                with self._starting:
                    self._answer = self._answer or self._start()
                asker.send(self._answer)

    def _start(self):
        try:
            cluster = self._running.enter_context(servers.Kafka(secure=True))
        except Exception as error:
            return RuntimeError(f"the shared broker did not start: {error}")
        return servers.Brokers(cluster.settings, cluster.secure_settings)


def ask_for_broker(address):
    with Client(address) as host:
        answer = host.recv()
    if isinstance(answer, Exception):
        raise answer
    return answer
