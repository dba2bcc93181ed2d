"""Service discovery, with calls spread over the live instances in turn.

usage: discovery.py serve NAME IP    answers each connection with NAME
       discovery.py call             makes a call for each line on stdin
"""

import socket
import sys

from ensemble import connect, exit_if_lost

SERVICE = "/services/greeter"


def serve(name: str, ip: str) -> None:
    listener = socket.create_server((ip, 0))
    port = listener.getsockname()[1]
    client = connect()
    client.add_listener(exit_if_lost)
    client.create(f"{SERVICE}/{ip}:{port}", ephemeral=True, makepath=True)
    print("registered", flush=True)
    while True:
        with listener.accept()[0] as caller:
            caller.sendall(name.encode())


def call() -> None:
    client = connect()
    client.ensure_path(SERVICE)
    instances: list[str] = []

    @client.ChildrenWatch(SERVICE)
    def update(children: list[str]) -> None:
        nonlocal instances
        instances = sorted(children)
        print(len(instances), "instances", file=sys.stderr)

    for turn, _ in enumerate(sys.stdin):
        print(ask(instances, turn), flush=True)


def ask(instances: list[str], turn: int) -> str:
    # A dead instance stays listed until its session expires, so try the next.
    for i in range(len(instances)):
        ip, _, port = instances[(turn + i) % len(instances)].rpartition(":")
        try:
            with socket.create_connection((ip, int(port)), timeout=5) as instance:
                return instance.makefile().read()
        except OSError:
            continue
    return "no instance answers"


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["serve", name, ip]:
            serve(name, ip)
        case ["call"]:
            call()
        case _:
            sys.exit(__doc__)
