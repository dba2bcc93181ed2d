// The version of colinmarc/hdfs whose own tests make interop runs against bigc.
module gohdfs

go 1.27.0

require github.com/colinmarc/hdfs/v2 v2.14.0
