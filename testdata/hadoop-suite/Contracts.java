import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSMainOperationsBaseTest;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileSystemContractBaseTest;
import org.apache.hadoop.fs.contract.AbstractContractConcatTest;
import org.apache.hadoop.fs.contract.AbstractContractContentSummaryTest;
import org.apache.hadoop.fs.contract.AbstractFSContract;
import org.apache.hadoop.fs.contract.hdfs.HDFSContract;
import org.junit.jupiter.api.BeforeEach;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Runs Hadoop's contract tests, and prints PASS, SKIP or FAIL and the name of each. */
public class Contracts {
  private static final String SUITES =
      "Append BulkDelete Create Delete GetFileStatus LeaseRecovery Mkdir MultipartUploader Open"
          + " PathHandle Rename RootDirectory SafeMode Seek SetTimes Unbuffer VectoredRead";

  public static class Concat extends AbstractContractConcatTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HDFSContract(conf);
    }
  }

  public static class ContentSummary extends AbstractContractContentSummaryTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HDFSContract(conf);
    }
  }

  public static class Base extends FileSystemContractBaseTest {
    @BeforeEach
    public void connect() throws Exception {
      Configuration conf = new Configuration();
      conf.set("fs.permissions.umask-mode", TEST_UMASK);
      fs = FileSystem.newInstance(conf);
    }
  }

  public static class MainOperations extends FSMainOperationsBaseTest {
    public MainOperations() {
      super("/operations");
    }

    @Override
    protected FileSystem createFileSystem() throws Exception {
      return FileSystem.newInstance(new Configuration());
    }
  }

  public static void main(String[] args) throws Exception {
    List<Class<?>> suites =
        new ArrayList<>(List.of(Concat.class, ContentSummary.class, Base.class, MainOperations.class));
    for (String name : SUITES.split(" ")) {
      suites.add(Class.forName(HDFSContract.class.getPackageName() + ".TestHDFSContract" + name));
    }
    var selectors = suites.stream().map(DiscoverySelectors::selectClass).toList();
    LauncherFactory.create().execute(LauncherDiscoveryRequestBuilder.request().selectors(selectors).build(), new Report());
    System.exit(0);
  }

  private static class Report implements TestExecutionListener {
    @Override
    public void executionSkipped(TestIdentifier test, String reason) {
      print("SKIP", test, reason);
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
      String verdict =
          switch (result.getStatus()) {
            case SUCCESSFUL -> "PASS";
            case ABORTED -> "SKIP";
            case FAILED -> "FAIL";
          };
      if (test.isTest() || !verdict.equals("PASS")) {
        print(verdict, test, result.getThrowable().map(Throwable::toString).orElse(""));
      }
    }

    private static void print(String verdict, TestIdentifier test, String why) {
      String name =
          test.getSource().orElse(null) instanceof MethodSource m ? m.getClassName() + "." + m.getMethodName() : test.getDisplayName();
      System.out.println(String.join("\t", verdict, name.replaceAll(".*(TestHDFSContract|\\$)", ""), why.replaceAll("\\s+", " ")));
    }
  }
}
