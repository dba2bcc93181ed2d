import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.Map;
import java.util.TreeSet;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryForever;
import org.apache.curator.x.discovery.ServiceDiscovery;
import org.apache.curator.x.discovery.ServiceDiscoveryBuilder;
import org.apache.curator.x.discovery.ServiceInstance;
import org.apache.curator.x.discovery.ServiceProvider;

/**
 * Curator's recipes, shared by two clients and handed from the first to the second.
 * usage: Recipes HOSTS. At each line that it prints, it waits for one on stdin.
 */
public class Recipes {
  static final BufferedReader STDIN = new BufferedReader(new InputStreamReader(System.in));

  /** A client with one of each recipe. */
  static class Member {
    final CuratorFramework client;
    final LeaderLatch latch;
    final InterProcessMutex mutex;
    final ServiceDiscovery<Void> discovery;
    final ServiceProvider<Void> provider;
    final CuratorCache cache;
    final Map<String, String> heard = new ConcurrentHashMap<>();

    Member(String hosts, String name, int port) throws Exception {
      client = CuratorFrameworkFactory.newClient(hosts, 40_000, 40_000, new RetryForever(100));
      client.getConnectionStateListenable().addListener((c, state) -> {
        if (state == ConnectionState.LOST) {
          System.err.println(name + " lost its session");
          System.exit(1);
        }
      });
      client.start();
      latch = new LeaderLatch(client, "/latch", name);
      latch.start();
      mutex = new InterProcessMutex(client, "/mutex");
      discovery = ServiceDiscoveryBuilder.builder(Void.class).client(client).basePath("/services")
          .thisInstance(ServiceInstance.<Void>builder().name("web").address("127.0.0.1").port(port).build()).build();
      discovery.start();
      provider = discovery.serviceProviderBuilder().serviceName("web").build();
      provider.start();
      cache = CuratorCache.build(client, "/config");
      cache.listenable().addListener((type, before, after) -> {
        if (after == null) {
          heard.remove(before.getPath());
        } else {
          heard.put(after.getPath(), new String(after.getData(), StandardCharsets.UTF_8));
        }
      });
      cache.start();
    }

    /** The ports that the provider hands out in turn. */
    List<Integer> ports() throws Exception {
      var ports = new TreeSet<Integer>();
      for (int i = 0; i < 4; i++) {
        var instance = provider.getInstance();
        ports.add(instance == null ? 0 : instance.getPort());
      }
      return List.copyOf(ports);
    }

    void put(String path, String value) throws Exception {
      client.create().orSetData().creatingParentContainersIfNeeded().forPath(path, value.getBytes(StandardCharsets.UTF_8));
    }
  }

  public static void main(String[] args) {
    try {
      run(args[0]);
      System.exit(0);
    } catch (Exception e) {
      e.printStackTrace();
      System.exit(1);
    }
  }

  static void run(String hosts) throws Exception {
    var first = new Member(hosts, "first", 1);
    await("the first leads", first.latch::hasLeadership);
    var second = new Member(hosts, "second", 2);
    await("both stand", () -> second.latch.getParticipants().size() == 2);
    first.mutex.acquire();
    for (String round : List.of("before", "between", "after")) {
      await("the first leads", first.latch::hasLeadership);
      require("the second does not lead", !second.latch.hasLeadership());
      require("the mutex excludes the second", !second.mutex.acquire(200, TimeUnit.MILLISECONDS));
      await("both instances are offered", () -> second.ports().equals(List.of(1, 2)));
      first.put("/config/deep/key", round);
      await("the cache has " + round, () -> round.equals(second.heard.get("/config/deep/key")));
      pause(round);
    }
    first.client.delete().forPath("/config/deep/key");
    await("the cache drops the key", () -> !second.heard.containsKey("/config/deep/key"));
    first.mutex.release();
    require("the mutex passes on", second.mutex.acquire(1, TimeUnit.MINUTES));
    first.cache.close();
    first.client.close();
    await("the second leads", second.latch::hasLeadership);
    await("one instance is left", () -> second.ports().equals(List.of(2)));

    // The test now holds both with bigc zk.
    pause("handed over");
    second.mutex.release();
    second.latch.close();
    pause("released");
    require("bigc zk lock excludes the mutex", !second.mutex.acquire(200, TimeUnit.MILLISECONDS));
    var latch = new LeaderLatch(second.client, "/latch", "third");
    latch.start();
    await("the third stands", () -> latch.getParticipants().stream().anyMatch(p -> p.getId().equals("third")));
    require("bigc zk elect leads", latch.getLeader().getId().equals("cli") && !latch.hasLeadership());
    pause("excluded");
    require("the mutex passes back", second.mutex.acquire(1, TimeUnit.MINUTES));
    await("the third leads", latch::hasLeadership);
    System.out.println("done");
  }

  static void pause(String line) throws Exception {
    System.out.println(line);
    require("the test goes on", STDIN.readLine() != null);
  }

  static void require(String what, boolean holds) {
    if (!holds) {
      throw new IllegalStateException("not so: " + what);
    }
  }

  static void await(String what, Callable<Boolean> condition) throws Exception {
    long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(50);
    while (!condition.call()) {
      require(what, System.nanoTime() < deadline);
      Thread.sleep(20);
    }
  }
}
