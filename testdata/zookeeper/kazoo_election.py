"""Stand in a kazoo election until killed, printing a line at each turn of events.

usage: kazoo_election.py HOSTS PATH NAME
"""

import sys
import threading

from kazoo.client import KazooClient, KazooState
from kazoo.retry import KazooRetry


def say(line: str) -> None:
    print(line, flush=True)


def on_state(state: str) -> None:
    if state == KazooState.LOST:
        say("lost")


def lead() -> None:
    say("leading")
    threading.Event().wait()


def main(hosts: str, path: str, name: str) -> None:
    # By default the pauses between attempts grow past the session's timeout.
    retry = KazooRetry(max_tries=-1, max_delay=0.5)
    client = KazooClient(hosts, timeout=10, connection_retry=retry)
    client.add_listener(on_state)
    client.start(timeout=60)
    client.Election(path, name).run(lead)


if __name__ == "__main__":
    main(*sys.argv[1:])
