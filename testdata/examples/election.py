"""Leader election. Start several, and kill the one that leads.

usage: election.py NAME
"""

import sys
import time

from ensemble import connect, exit_if_lost


def main(name: str) -> None:
    client = connect()
    client.add_listener(exit_if_lost)

    def lead() -> None:
        print("leading", flush=True)
        while True:
            time.sleep(1)
            # While the connection is down, another may be elected.
            if client.connected:
                print(name, "does the leader's work", file=sys.stderr)

    client.Election("/election", name).run(lead)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
