"""A lock. Start several on one file, and no increment is lost.

usage: lock.py FILE TIMES
"""

import sys
import time
from pathlib import Path

from ensemble import connect


def main(file: str, times: str) -> None:
    client = connect()
    counter = Path(file)
    for _ in range(int(times)):
        with client.Lock("/locks/counter"):
            count = int(counter.read_text()) if counter.exists() else 0
            time.sleep(0.01)  # time for a rival to interfere, if it could
            counter.write_text(str(count + 1))
    client.stop()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
