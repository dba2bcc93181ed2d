import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FsServerDefaults;
import org.apache.hadoop.fs.StorageType;
import org.apache.hadoop.hdfs.DFSClient;
import org.apache.hadoop.hdfs.DFSInputStream;
import org.apache.hadoop.hdfs.DFSOutputStream;
import org.apache.hadoop.hdfs.protocol.*;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.util.DataChecksum;

/**
 * Moves one block with Hadoop's own DFSClient. The NameNode's few answers are given here, so only
 * the DataNodes are under test.
 *
 * <p>Arguments: write|read, a local file, the checksum type, the block id, tokens for stamps 1 and
 * 2 as IDENTIFIER:PASSWORD, and the nodes as ID:IP:PORT. A write says "midway" and waits for a line.
 */
public class Transfer {
  static final int BLOCK_SIZE = 16 << 20;
  static String[] args;
  static byte[] data;

  public static void main(String[] arguments) throws Exception {
    args = arguments;
    data = Files.readAllBytes(Path.of(args[1]));
    Configuration conf = new Configuration();
    conf.set("dfs.checksum.type", args[2]);
    conf.set("dfs.client.block.write.replace-datanode-on-failure.policy", "NEVER");
    conf.set("dfs.client.max.block.acquire.failures", "0");
    conf.set("dfs.client.socket-timeout", "4000"); // an idle writer sends heartbeats at half of this
    try (DFSClient client = new DFSClient(null, nameNode(), conf, null)) {
      if (args[0].equals("write")) {
        write(client);
      } else {
        read(client);
      }
    }
  }

  static void write(DFSClient client) throws IOException {
    try (DFSOutputStream out = (DFSOutputStream) client.create("/f", true, (short) 3, BLOCK_SIZE)) {
      out.write(data, 0, 700);
      out.hflush();
      out.write(data, 700, 100);
      out.hsync();
      int half = data.length / 2;
      out.write(data, 800, half - 800);
      out.hflush();
      System.out.println("midway");
      System.in.read();
      out.write(data, half, data.length - half);
    }
  }

  static void read(DFSClient client) throws IOException {
    try (DFSInputStream in = client.open("/f")) {
      expect(in.readAllBytes(), 0, data.length);
      for (int at : new int[] {data.length - 1000, 513, 262_000, 0}) {
        in.seek(at);
        expect(in.readNBytes(1000), at, 1000);
        byte[] positional = new byte[999];
        in.read(at, positional, 0, positional.length);
        expect(positional, at, positional.length);
      }
    }
  }

  static void expect(byte[] got, int at, int length) {
    if (!Arrays.equals(got, Arrays.copyOfRange(data, at, at + length))) {
      throw new AssertionError(length + " bytes at " + at + " differ");
    }
  }

  static ClientProtocol nameNode() {
    return (ClientProtocol) Proxy.newProxyInstance(
        Transfer.class.getClassLoader(),
        new Class<?>[] {ClientProtocol.class, java.io.Closeable.class},
        (proxy, method, unused) -> switch (method.getName()) {
          case "create" -> new HdfsFileStatus.Builder().replication(3).blocksize(BLOCK_SIZE).fileId(1).build();
          case "addBlock" -> block(1, 0);
          case "updateBlockForPipeline" -> block(2, 0);
          case "getBlockLocations" ->
              new LocatedBlocks(data.length, false, List.of(block(1, data.length)), block(1, data.length), true, null, null);
          case "getServerDefaults" -> new FsServerDefaults(BLOCK_SIZE, 512, 65536, (short) 3, 4096, false, 0, DataChecksum.Type.CRC32C, "");
          case "complete" -> true;
          case "fsync", "updatePipeline", "renewLease", "close" -> null;
          default -> throw new IOException("unexpected call to " + method.getName());
        });
  }

  static LocatedBlock block(int stamp, long length) {
    DatanodeInfo[] nodes = Arrays.stream(args).skip(6).map(s -> s.split(":"))
        .map(n -> new DatanodeInfo.DatanodeInfoBuilder()
            .setNodeID(new DatanodeID(n[1], n[1], n[0], Integer.parseInt(n[2]), 0, 0, 0)).build())
        .toArray(DatanodeInfo[]::new);
    String[] storages = new String[nodes.length];
    StorageType[] types = new StorageType[nodes.length];
    Arrays.fill(storages, "disk");
    Arrays.fill(types, StorageType.DISK);
    LocatedBlock block = new LocatedBlock(
        new ExtendedBlock("bigc", Long.parseLong(args[3]), length, stamp), nodes, storages, types, 0, false, null);
    String[] token = args[3 + stamp].split(":");
    HexFormat hex = HexFormat.of();
    block.setBlockToken(new Token<>(hex.parseHex(token[0]), hex.parseHex(token[1]), new Text("HDFS_BLOCK_TOKEN"), new Text()));
    return block;
  }
}
