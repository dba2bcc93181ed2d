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
import org.junit.Before;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.notification.Failure;
import org.junit.runner.notification.RunListener;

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
    @Before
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
    JUnitCore junit = new JUnitCore();
    junit.addListener(new Report());
    junit.run(suites.toArray(Class<?>[]::new));
    System.exit(0);
  }

  private static class Report extends RunListener {
    private String verdict = "PASS", why = "";

    @Override
    public void testFailure(Failure f) {
      verdict = "FAIL";
      why = f.getException().toString().replaceAll("\\s+", " ");
      if (!f.getDescription().isTest()) {
        testFinished(f.getDescription());
      }
    }

    @Override
    public void testAssumptionFailure(Failure f) {
      verdict = "SKIP";
    }

    @Override
    public void testIgnored(Description d) {
      verdict = "SKIP";
      testFinished(d);
    }

    @Override
    public void testFinished(Description d) {
      String suite = d.getClassName().replaceAll(".*(TestHDFSContract|\\$)", "");
      System.out.println(String.join("\t", verdict, suite + "." + d.getMethodName(), why));
      verdict = "PASS";
      why = "";
    }
  }
}
