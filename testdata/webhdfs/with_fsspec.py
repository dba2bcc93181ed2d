"""Uses fsspec's WebHDFS file system at HOST:PORT, and fails if it misbehaves."""

import random
import sys
import unittest

import fsspec

host, port = sys.argv[1].split(":")
fs = fsspec.filesystem("webhdfs", host=host, port=int(port))
check = unittest.TestCase()
data = random.Random(1).randbytes(3_000_001)

# Each buffer that fills is one more append.
with fs.open("/fsspec/large", "wb", block_size=500_000) as f:
    for start in range(0, len(data), 300_001):
        f.write(data[start : start + 300_001])
assert fs.cat("/fsspec/large") == data
assert fs.cat_file("/fsspec/large", 1_000_000, 1_000_100) == data[1_000_000:1_000_100]

fs.cp_file("/fsspec/large", "/fsspec/copy")
assert fs.ukey("/fsspec/copy") == fs.ukey("/fsspec/large")
fs.chmod("/fsspec/copy", "600")
fs.chown("/fsspec/copy", "alice", "staff")
fs.set_replication("/fsspec/copy", 2)
info = fs.info("/fsspec/copy")
assert (info["permission"], info["owner"], info["replication"]) == ("600", "alice", 2)
assert fs.content_summary("/fsspec")["length"] == 2 * len(data)

with fs.transaction, fs.open("/fsspec/late", "wb") as f:
    f.write(b"late")
    assert not fs.exists("/fsspec/late")
assert fs.cat("/fsspec/late") == b"late"

names = ["a b", "100%", "50%20x", "a+b", "#1", "数据"]
for name in names:
    fs.pipe_file(f"/fsspec/odd/{name}", name.encode())
    assert fs.cat_file(f"/fsspec/odd/{name}") == name.encode(), name
assert fs.ls("/fsspec/odd") == sorted(f"/fsspec/odd/{name}" for name in names)

check.assertRaises(FileNotFoundError, fs.cat, "/fsspec/absent")
bob = fsspec.filesystem("webhdfs", host=host, port=int(port), user="bob")
assert bob.home_directory() == "/user/bob"
check.assertRaises(PermissionError, bob.cat, "/fsspec/copy")
fs.rm("/fsspec", recursive=True)
assert not fs.exists("/fsspec")
