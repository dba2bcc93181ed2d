"""Has pyarrow write, append to, list, move, read and delete files.

Its first argument is "libhdfs", or the HOST:PORT of WebHDFS. The rest are names to use.
"""

import sys

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs


def connect(way: str) -> fs.FileSystem:
    if way == "libhdfs":
        return fs.HadoopFileSystem("default")
    host, port = way.split(":")
    web = fsspec.filesystem("webhdfs", host=host, port=int(port))
    return fs.PyFileSystem(fs.FSSpecHandler(web))


def main(hdfs: fs.FileSystem, names: list[str]) -> None:
    hdfs.create_dir("/arrow/in")
    table = pa.table({"n": range(200_000), "part": [n % 3 for n in range(200_000)]})
    for name in names:
        pq.write_table(table, f"/arrow/in/{name}", filesystem=hdfs)
        assert pq.read_table(f"/arrow/in/{name}", filesystem=hdfs).equals(table)
    hdfs.move("/arrow/in", "/arrow/out")
    listed = hdfs.get_file_info(fs.FileSelector("/arrow/out"))
    assert sorted(info.base_name for info in listed) == sorted(names), listed

    pq.write_to_dataset(table, "/arrow/set", partition_cols=["part"], filesystem=hdfs)
    assert (
        pq.read_table("/arrow/set", filesystem=hdfs)
        .sort_by("n")["n"]
        .equals(table["n"])
    )
    hdfs.delete_dir("/arrow/set")
    assert hdfs.get_file_info("/arrow/set").type == fs.FileType.NotFound

    with hdfs.open_output_stream("/arrow/log") as out:
        out.write(b"one ")
    with hdfs.open_append_stream("/arrow/log") as out:
        out.write(b"two")


if __name__ == "__main__":
    main(connect(sys.argv[1]), sys.argv[2:])
