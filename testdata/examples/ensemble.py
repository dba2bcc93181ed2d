"""The connection that the examples share. ZK_HOSTS names the nodes."""

import os

from kazoo.client import KazooClient, KazooState
from kazoo.retry import KazooRetry


def connect() -> KazooClient:
    # By default the pauses between attempts grow past the session's timeout.
    retry = {"max_tries": -1, "max_delay": 0.5}
    client = KazooClient(
        os.environ.get("ZK_HOSTS", "127.0.0.1:2181"),
        timeout=10,
        connection_retry=KazooRetry(**retry),
        command_retry=KazooRetry(**retry),
    )
    client.start(timeout=60)
    return client


def exit_if_lost(state: str) -> None:
    """A listener for a program that is nothing without its ephemeral znodes."""
    if state == KazooState.LOST:
        print("lost the session", flush=True)
        os._exit(1)
