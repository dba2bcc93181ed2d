"""Has Spark write a partitioned Parquet table, add to it, and read it back."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as f


def main(table: str, regions: list[str]) -> None:
    spark = (
        SparkSession.builder.master("local[2]")
        .config("spark.ui.enabled", "false")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.sql.shuffle.partitions", "2")
        .getOrCreate()
    )
    region = f.array(*map(f.lit, regions))[(f.col("id") % len(regions)).cast("int")]
    for mode, start in [("error", 900_000), ("overwrite", 0), ("append", 100_000)]:
        rows = spark.range(start, start + 100_000).withColumn("region", region)
        rows.write.mode(mode).partitionBy("region").parquet(table)
    totals = spark.read.parquet(table).groupBy("region").agg(f.count("*"), f.sum("id"))
    for row in sorted(totals.collect(), key=lambda row: regions.index(row[0])):
        print(*row, sep="\t")
    spark.stop()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
