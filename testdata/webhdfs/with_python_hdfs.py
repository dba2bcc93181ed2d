"""Uses the hdfs package at HOST:PORT, and fails if it misbehaves."""

import sys
import tempfile
import unittest
from pathlib import Path

from hdfs import HdfsError, InsecureClient

client = InsecureClient(f"http://{sys.argv[1]}", user="alice")
check = unittest.TestCase()

# A relative path is in the home directory, and a generator is sent in chunks.
client.write("log", (b"%d\n" % i for i in range(1000)))
with client.write("log", append=True) as writer:
    writer.write(b"end\n")
with client.read("/user/alice/log", encoding="utf-8", delimiter="\n") as lines:
    assert list(lines) == [*map(str, range(1000)), "end", ""]
with client.read("log", offset=2, length=3) as reader:
    assert reader.read() == b"1\n2"
check.assertRaises(HdfsError, client.write, "log", b"not without overwrite")
check.assertRaises(HdfsError, client.write, "/denied", b"")
check.assertRaises(HdfsError, client.acl_status, "log")
assert client.status("absent", strict=False) is None

client.set_times("log", modification_time=1_000_000)
client.set_permission("log", "640")
status = client.status("log")
assert (status["modificationTime"], status["permission"]) == (1_000_000, "640")
assert client.checksum("log")["algorithm"] == "MD5-of-0MD5-of-512CRC32C"

names = ["a b", "100%", "50%20x", "a+b", "#1", "数据"]
with tempfile.TemporaryDirectory() as local:
    for name in names:
        Path(local, "up", name).mkdir(parents=True)
        Path(local, "up", name, name).write_bytes(name.encode())
    client.upload("tree", f"{local}/up", n_threads=4)
    client.rename("tree", "moved +%#")
    assert client.list("moved +%#") == sorted(names)
    client.download("moved +%#", f"{local}/down", n_threads=4)
    for name in names:
        assert Path(local, "down", name, name).read_bytes() == name.encode(), name

assert client.delete("moved +%#", recursive=True, skip_trash=False)
assert not client.delete("moved +%#")
