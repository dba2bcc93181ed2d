import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * The benchmark's file workloads, through Hadoop's client with its default settings.
 * Arguments: PART CLIENTS MILLISECONDS ADDRESS,... It prints workload, unit and value.
 */
public class Load {
  static final int SMALL = 4096;
  static final int LISTED = 100;
  static final byte[] NOISE = new byte[1 << 20];
  static final List<FileSystem> clients = new ArrayList<>();
  static final ExecutorService threads = Executors.newCachedThreadPool();
  static long step;
  static String dir;
  static boolean counts;

  interface Op {
    boolean call(FileSystem fs, long i) throws Exception;
  }

  public static void main(String[] args) throws Exception {
    new Random(1).nextBytes(NOISE);
    step = Long.parseLong(args[2]) * 1_000_000;
    String[] addresses = args[3].split(",");
    for (int i = 0; i < Integer.parseInt(args[1]); i++) {
      clients.add(FileSystem.newInstance(URI.create("hdfs://" + addresses[i % addresses.length]), new Configuration()));
    }
    try {
      for (int round = 2; round >= 0; round--) {
        dir = "/java-" + args[0] + round;
        counts = round == 0;
        switch (args[0]) {
          case "metadata" -> metadata();
          case "small" -> smallFiles();
          default -> largeFile(counts ? 1024 : 128);
        }
      }
    } finally {
      threads.shutdown();
    }
  }

  static void report(String workload, String unit, double value) {
    if (counts) {
      System.out.println(workload + "\t" + unit + "\t" + value);
    }
  }

  static Path path(String kind, long i) {
    return new Path(dir + "/" + kind + i);
  }

  static long repeat(String workload, long limit, Op op) throws Exception {
    AtomicLong next = new AtomicLong();
    long began = System.nanoTime();
    List<Callable<Void>> loops = new ArrayList<>();
    for (FileSystem fs : clients) {
      loops.add(() -> {
        for (long i; System.nanoTime() - began < step && (i = next.getAndIncrement()) < limit; ) {
          if (!op.call(fs, i)) {
            throw new AssertionError(workload + " " + i + " gave the wrong answer");
          }
        }
        return null;
      });
    }
    for (var loop : threads.invokeAll(loops)) {
      loop.get();
    }
    long done = Math.min(next.get(), limit);
    report(workload, "calls/s", done * 1e9 / (System.nanoTime() - began));
    return done;
  }

  static void metadata() throws Exception {
    for (int i = 0; i < LISTED; i++) {
      clients.get(0).mkdirs(path("listed/", i));
    }
    long made = repeat("mkdir", Long.MAX_VALUE, (fs, i) -> fs.mkdirs(path("made", i)));
    repeat("stat", Long.MAX_VALUE, (fs, i) -> fs.getFileStatus(path("made", i % made)).isDirectory());
    repeat("list 100", Long.MAX_VALUE, (fs, i) -> fs.listStatus(new Path(dir, "listed")).length == LISTED);
    long moved = repeat("rename", made, (fs, i) -> fs.rename(path("made", i), path("moved", i)));
    repeat("delete", moved, (fs, i) -> fs.delete(path("moved", i), false));
  }

  static boolean isNoise(byte[] got, long offset) {
    int from = (int) (offset % NOISE.length);
    return Arrays.equals(got, 0, SMALL, NOISE, from, from + SMALL);
  }

  static void smallFiles() throws Exception {
    int starts = NOISE.length - SMALL;
    long made = repeat("create 4 KiB", Long.MAX_VALUE, (fs, i) -> {
      try (var out = fs.create(path("", i))) {
        out.write(NOISE, (int) (i % starts), SMALL);
      }
      return true;
    });
    repeat("read 4 KiB", Long.MAX_VALUE, (fs, i) -> {
      byte[] got = new byte[SMALL];
      try (var in = fs.open(path("", i % made))) {
        in.readFully(got);
      }
      return isNoise(got, i % made % starts);
    });
  }

  static void largeFile(int mebibytes) throws Exception {
    FileSystem fs = clients.get(0);
    Path path = new Path(dir, "large");
    long size = (long) mebibytes * NOISE.length;
    long began = System.nanoTime();
    try (var out = fs.create(path)) {
      for (int i = 0; i < mebibytes; i++) {
        out.write(NOISE);
      }
    }
    report("write 1 GiB", "MB/s", size * 1e3 / (System.nanoTime() - began));

    byte[] got = new byte[NOISE.length];
    began = System.nanoTime();
    try (var in = fs.open(path)) {
      for (int i = 0; i < mebibytes; i++) {
        in.readFully(got);
      }
      report("read 1 GiB", "MB/s", size * 1e3 / (System.nanoTime() - began));

      Random random = new Random(2);
      long[] took = new long[10_000];
      for (int i = 0; i < took.length; i++) {
        long offset = random.nextLong(size / SMALL) * SMALL;
        began = System.nanoTime();
        in.readFully(offset, got, 0, SMALL);
        took[i] = System.nanoTime() - began;
        if (!isNoise(got, offset)) {
          throw new AssertionError("wrong bytes at " + offset);
        }
      }
      Arrays.sort(took);
      report("random 4 KiB", "p50 microseconds", took[took.length / 2] / 1e3);
      report("random 4 KiB", "p99 microseconds", took[took.length * 99 / 100] / 1e3);
    }
  }
}
