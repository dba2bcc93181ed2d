package org.apache.hadoop.fs.contract.hdfs;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.contract.AbstractFSContract;

/**
 * Stands before Hadoop's class of this name on the class path. Hadoop's tests of HDFS
 * then run unchanged against the default file system, and start no cluster of their own.
 */
public class HDFSContract extends AbstractFSContract {
  public HDFSContract(Configuration conf) {
    super(conf);
    addConfResource("contract/hdfs.xml");
  }

  public static void createCluster() {}

  public static void destroyCluster() throws IOException {
    FileSystem.closeAll();
  }

  /** Returns a client whose blocks are as small as those tests expect. */
  public static FileSystem connect() throws IOException {
    Configuration conf = new Configuration();
    conf.setInt("dfs.blocksize", 1024);
    return FileSystem.get(conf);
  }

  @Override
  public FileSystem getTestFileSystem() throws IOException {
    return connect();
  }

  @Override
  public String getScheme() {
    return "hdfs";
  }

  @Override
  public Path getTestPath() {
    return new Path("/test");
  }
}
