"""A queue of work. An item whose worker dies goes to another worker.

usage: work_queue.py put ITEM...
       work_queue.py work SECONDS_PER_ITEM
"""

import sys
import time

from ensemble import connect, exit_if_lost


def put(*items: str) -> None:
    client = connect()
    client.LockingQueue("/queue").put_all([item.encode() for item in items])
    client.stop()


def work(seconds: str) -> None:
    client = connect()
    client.add_listener(exit_if_lost)
    queue = client.LockingQueue("/queue")
    while True:
        item = queue.get().decode()
        print("took", item, flush=True)
        time.sleep(float(seconds))
        if queue.consume():
            print("finished", item, flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["put", *items] if items:
            put(*items)
        case ["work", seconds]:
            work(seconds)
        case _:
            sys.exit(__doc__)
