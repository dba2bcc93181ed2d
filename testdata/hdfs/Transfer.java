import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.HexFormat;
import java.util.List;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;
import java.util.zip.Checksum;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FsServerDefaults;
import org.apache.hadoop.fs.StorageType;
import org.apache.hadoop.hdfs.DFSClient;
import org.apache.hadoop.hdfs.DFSInputStream;
import org.apache.hadoop.hdfs.DFSOutputStream;
import org.apache.hadoop.hdfs.protocol.*;
import org.apache.hadoop.io.MD5Hash;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.util.DataChecksum;

/**
 * Moves one block with Hadoop's own DFSClient. The NameNode's few answers are given here, so only
 * the DataNodes are under test.
 *
 * <p>Arguments: write|grow|append|read, a local file, the checksum type, the block id, tokens for stamps 1 and
 * 2 as IDENTIFIER:PASSWORD, and the nodes as ID:IP:PORT. A write says "midway" and waits for a line.
 * So does grow, which keeps the last node as a spare. Append adds the file to a block of its first 700 bytes.
 */
public class Transfer {
  static final int BLOCK_SIZE = 16 << 20;
  static final int CLOSED = 700;
  static String[] args;
  static byte[] data;

  public static void main(String[] arguments) throws Exception {
    args = arguments;
    data = Files.readAllBytes(Path.of(args[1]));
    Configuration conf = new Configuration();
    conf.set("dfs.checksum.type", args[2]);
    conf.set("dfs.client.block.write.replace-datanode-on-failure.policy", args[0].equals("grow") ? "ALWAYS" : "NEVER");
    conf.set("dfs.checksum.combine.mode", "COMPOSITE_CRC");
    conf.set("dfs.client.max.block.acquire.failures", "0");
    conf.set("dfs.client.socket-timeout", "4000"); // an idle writer sends heartbeats at half of this
    try (DFSClient client = new DFSClient(null, nameNode(), conf, null)) {
      switch (args[0]) {
        case "read" -> read(client);
        case "append" -> append(client);
        default -> write(client);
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

  static void append(DFSClient client) throws IOException {
    try (var out = client.append("/f", 4096, EnumSet.of(CreateFlag.APPEND), null, null)) {
      out.write(data, CLOSED, 10);
      out.hflush();
      out.write(data, CLOSED + 10, data.length - CLOSED - 10);
    }
  }

  static void expectChecksums(DFSClient client, int length) throws IOException {
    Checksum crc = args[2].equals("CRC32") ? new CRC32() : new CRC32C();
    ByteBuffer sums = ByteBuffer.allocate((length + 511) / 512 * 4);
    for (int at = 0; at < length; at += 512, crc.reset()) {
      crc.update(data, at, Math.min(512, length - at));
      sums.putInt((int) crc.getValue());
    }
    // Hadoop hashes its whole buffer of block digests, which has room for two.
    byte[] md5 = MD5Hash.digest(Arrays.copyOf(MD5Hash.digest(sums.array()).getDigest(), 32)).getDigest();
    byte[] got = client.getFileChecksum("/f", length).getBytes();
    crc.update(data, 0, length);
    if (!Arrays.equals(got, 12, 28, md5, 0, 16)
        || ByteBuffer.wrap(client.getFileChecksumWithCombineMode("/f", length).getBytes()).getInt() != (int) crc.getValue()) {
      throw new AssertionError("the checksum of " + length + " bytes differs");
    }
  }

  static void read(DFSClient client) throws IOException {
    expectChecksums(client, data.length);
    expectChecksums(client, 300_001);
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
        (proxy, method, given) -> switch (method.getName()) {
          case "create" -> status(0);
          case "append" -> new LastBlockWithStatus(block(1, CLOSED), status(CLOSED));
          case "getAdditionalDatanode" -> {
            List<DatanodeInfo> grown = new ArrayList<>(List.of((DatanodeInfo[]) given[3]));
            grown.add(nodes()[nodes().length - 1]);
            yield block(1, 0, grown.toArray(DatanodeInfo[]::new));
          }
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

  static HdfsFileStatus status(long length) {
    return new HdfsFileStatus.Builder().length(length).replication(3).blocksize(BLOCK_SIZE).fileId(1).build();
  }

  static DatanodeInfo[] nodes() {
    return Arrays.stream(args).skip(6).map(s -> s.split(":"))
        .map(n -> new DatanodeInfo.DatanodeInfoBuilder()
            .setNodeID(new DatanodeID(n[1], n[1], n[0], Integer.parseInt(n[2]), 0, 0, 0)).build())
        .toArray(DatanodeInfo[]::new);
  }

  static LocatedBlock block(int stamp, long length) {
    return block(stamp, length, Arrays.copyOf(nodes(), nodes().length - (args[0].equals("grow") ? 1 : 0)));
  }

  static LocatedBlock block(int stamp, long length, DatanodeInfo[] nodes) {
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
