import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.Base64;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DFSOutputStream;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.NameNodeProxiesClient;
import org.apache.hadoop.hdfs.protocol.ClientProtocol;
import org.apache.hadoop.hdfs.protocol.DatanodeInfo;
import org.apache.hadoop.hdfs.tools.CryptoAdmin;
import org.apache.hadoop.hdfs.tools.DFSAdmin;
import org.apache.hadoop.hdfs.tools.DFSHAAdmin;
import org.apache.hadoop.hdfs.tools.ECAdmin;
import org.apache.hadoop.ipc.Client;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.tools.DistCp;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Hadoop's client and commands, a step at a time, so that a test can act between steps and
 * pays for one JVM. A step is a line of words with tabs between them. Its answer is a line
 * with the status, stdout and stderr, the last two in base64.
 */
public class Driver {
  private static final long BLOCK_SIZE = 1 << 20;

  private DistributedFileSystem fs;
  private FSDataOutputStream out;
  private long position;

  public static void main(String[] args) throws IOException {
    Driver driver = new Driver();
    PrintStream answers = System.out;
    BufferedReader steps = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = steps.readLine()) != null; ) {
      ByteArrayOutputStream stdout = new ByteArrayOutputStream(), stderr = new ByteArrayOutputStream();
      System.setOut(new PrintStream(stdout, true, UTF_8));
      System.setErr(new PrintStream(stderr, true, UTF_8));
      String[] words = line.split("\t");
      int status = 1;
      try {
        status = driver.step(words[0], Arrays.copyOfRange(words, 1, words.length));
      } catch (Exception e) {
        e.printStackTrace();
      }
      Base64.Encoder base64 = Base64.getEncoder();
      answers.println(status + " " + base64.encodeToString(stdout.toByteArray()) + " " + base64.encodeToString(stderr.toByteArray()));
    }
    Runtime.getRuntime().halt(0);
  }

  private int step(String verb, String[] args) throws Exception {
    switch (verb) {
      case "dfs": return run(new FsShell(), args);
      case "dfsadmin": return run(new DFSAdmin(), args);
      case "haadmin": return run(new DFSHAAdmin(), args);
      case "crypto": return run(new CryptoAdmin(new HdfsConfiguration()), args);
      case "ec": return run(new ECAdmin(new HdfsConfiguration()), args);
      case "distcp": return run(new CountingDistCp(), args);
      case "connect": fs = (DistributedFileSystem) FileSystem.newInstance(new Path(args[0]).toUri(), new Configuration()); break;
      case "create": out = fs.create(new Path(args[0]), false, 4096, (short) 3, BLOCK_SIZE); position = 0; break;
      case "append": out = fs.append(new Path(args[0])); position = out.getPos(); break;
      case "write": write(Integer.parseInt(args[0])); break;
      case "hflush": out.hflush(); break;
      case "hsync": out.hsync(); break;
      case "close": out.close(); break;
      case "pipeline": printPipeline(); break;
      case "verify": System.out.print(verify(new Path(args[0]))); break;
      case "locate": printLocations(new Path(args[0])); break;
      case "recover": System.out.print(fs.recoverLease(new Path(args[0]))); break;
      case "rename": System.out.print(rename(args[0], Integer.parseInt(args[1]), args[2], args[3])); break;
      default: throw new IllegalArgumentException(verb);
    }
    return 0;
  }

  private static int run(Tool tool, String[] args) throws Exception {
    return ToolRunner.run(new HdfsConfiguration(), tool, args);
  }

  private static class CountingDistCp extends DistCp {
    CountingDistCp() throws Exception {
      super(new Configuration(), null);
    }

    @Override
    public void waitForJobCompletion(Job job) throws Exception {
      super.waitForJobCompletion(job);
      System.out.println(job.getCounters());
    }
  }

  /** Sends one node a call with the given id, as a retry does. */
  private static boolean rename(String node, int callId, String from, String to) throws IOException {
    ClientProtocol calls = NameNodeProxiesClient.createNonHAProxyWithClientProtocol(
        new InetSocketAddress(node, 8020), new Configuration(), UserGroupInformation.getCurrentUser(), false, null);
    Client.setCallIdAndRetryCount(callId, 0, null);
    return calls.rename(from, to);
  }

  /** A file's bytes depend only on where they are. */
  private static byte byteAt(long position) {
    return (byte) (position * 0x9E3779B97F4A7C15L >>> 56);
  }

  private void write(int length) throws IOException {
    byte[] data = new byte[length];
    for (int i = 0; i < length; i++) {
      data[i] = byteAt(position++);
    }
    out.write(data);
  }

  /** Returns how many bytes a new reader finds, all of which must be right. */
  private long verify(Path path) throws IOException {
    try (FSDataInputStream in = fs.open(path)) {
      byte[] data = in.readAllBytes();
      for (int i = 0; i < data.length; i++) {
        if (data[i] != byteAt(i)) {
          throw new IOException(path + " is wrong at byte " + i);
        }
      }
      return data.length;
    }
  }

  private void printPipeline() {
    DatanodeInfo[] nodes = ((DFSOutputStream) out.getWrappedStream()).getPipeline();
    System.out.print(Arrays.stream(nodes).map(DatanodeInfo::getIpAddr).collect(Collectors.joining(" ")));
  }

  private void printLocations(Path path) throws IOException {
    for (BlockLocation block : fs.getFileBlockLocations(path, 0, Long.MAX_VALUE)) {
      System.out.println(String.join(" ", block.getTopologyPaths()));
    }
  }
}
