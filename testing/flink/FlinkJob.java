import com.sun.net.httpserver.HttpServer;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.source.SourceFunction;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/**
 * A Flink cluster with one job, which copies a file of changes into the table `orders`. It takes orders over HTTP.
 * Its arguments are the file, `append` or `changes`, the table's definition, and Flink's settings as
 * KEY=VALUE. The process ends when the job fails.
 */
public class FlinkJob {
  /** What the next checkpoint that holds changes runs into. */
  enum Fault { NONE, STALL, HALT }

  static volatile Fault fault = Fault.NONE;
  static volatile boolean isStopping = false;

  public static void main(String[] args) throws Exception {
    try {
      run(args[0], args[1].equals("append"), args[2], List.of(args).subList(3, args.length));
    } catch (Throwable error) {
      if (isStopping) return;
      System.out.println("The job has failed.");
      error.printStackTrace(System.out);
      System.exit(1);
    }
  }

  static void run(String feed, boolean onlyAppends, String definition, List<String> settings) throws Exception {
    var environment = StreamExecutionEnvironment.getExecutionEnvironment(configurationOf(settings));
    var tables = StreamTableEnvironment.create(environment);
    var type = Types.ROW_NAMED(new String[] {"id", "region", "amount", "ts"}, Types.INT, Types.STRING, Types.INT, Types.LONG);
    // In a task of its own, the source can stall while the writer flushes.
    var changes = environment.addSource(new Feed(feed), type).uid("feed").disableChaining();
    var schema = Schema.newBuilder().column("id", "INT NOT NULL").column("region", "STRING").column("amount", "INT").column("ts", "BIGINT");
    if (!onlyAppends) schema.primaryKey("id");
    var mode = onlyAppends ? ChangelogMode.insertOnly() : ChangelogMode.all();
    tables.createTemporaryView("changes", tables.fromChangelogStream(changes, schema.build(), mode));
    tables.executeSql(definition);
    TableResult insert = tables.executeSql("INSERT INTO orders SELECT * FROM changes");
    JobClient job = insert.getJobClient().orElseThrow();

    var server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    answer(server, "/stall", () -> fault = Fault.STALL);
    answer(server, "/halt", () -> fault = Fault.HALT);
    answer(server, "/read", () -> read(definition, settings));
    answer(server, "/stop", () -> {
      isStopping = true;
      return job.stopWithSavepoint(false, null, SavepointFormatType.CANONICAL).get();
    });
    server.start();
    System.out.println("Ready for orders on port " + server.getAddress().getPort() + ".");
    insert.await();
  }

  /** The table's snapshot as a batch query reads it, a row to a line. */
  static String read(String definition, List<String> settings) throws Exception {
    var configuration = configurationOf(settings.stream().filter(each -> !each.matches("(execution|state)\\..*")).toList());
    configuration.setString("execution.runtime-mode", "batch");
    var tables = TableEnvironment.create(configuration);
    tables.executeSql(definition);
    var lines = new StringBuilder();
    try (var rows = tables.executeSql("SELECT id, region, amount, ts FROM orders").collect()) {
      rows.forEachRemaining(row -> lines.append(
          row.getField(0) + "," + row.getField(1) + "," + row.getField(2) + "," + row.getField(3) + "\n"));
    }
    return lines.toString();
  }

  static Configuration configurationOf(List<String> settings) {
    var configuration = new Configuration();
    for (String setting : settings) configuration.setString(setting.split("=", 2)[0], setting.split("=", 2)[1]);
    return configuration;
  }

  static void answer(HttpServer server, String path, Callable<Object> order) {
    server.createContext(path, exchange -> {
      int status = 200;
      String text;
      try {
        text = String.valueOf(order.call());
      } catch (Throwable error) {
        status = 500;
        text = org.apache.flink.util.ExceptionUtils.stringifyException(error);
      }
      exchange.sendResponseHeaders(status, 0);
      exchange.getResponseBody().write(text.getBytes(StandardCharsets.UTF_8));
      exchange.close();
    });
  }

  /** Follows a growing file of lines such as `INSERT,7,west,120,35`. Its position is in the job's state. */
  static class Feed implements SourceFunction<Row>, CheckpointedFunction, CheckpointListener {
    private final String file;
    private volatile boolean isRunning = true;
    private transient ListState<Integer> state;
    private int position = 0;
    private int checkpointedPosition = 0;
    private long fatalCheckpoint = Long.MAX_VALUE;

    Feed(String file) {
      this.file = file;
    }

    @Override
    public void run(SourceContext<Row> context) throws Exception {
      while (isRunning) {
        // The last piece is empty, or a line that is still being written.
        String[] lines = Files.readString(Path.of(file)).split("\n", -1);
        synchronized (context.getCheckpointLock()) {
          for (; position < lines.length - 1; position++) {
            String[] field = lines[position].split(",");
            context.collect(Row.ofKind(
                RowKind.valueOf(field[0]), Integer.valueOf(field[1]), field[2], Integer.valueOf(field[3]), Long.valueOf(field[4])));
          }
        }
        Thread.sleep(200);
      }
    }

    @Override
    public void cancel() {
      isRunning = false;
    }

    @Override
    public void initializeState(FunctionInitializationContext context) throws Exception {
      state = context.getOperatorStateStore().getListState(new ListStateDescriptor<>("position", Types.INT));
      for (int restored : state.get()) position = checkpointedPosition = restored;
    }

    /** The barrier has already left, so the writer flushes its files even if this never returns. */
    @Override
    public void snapshotState(FunctionSnapshotContext context) throws Exception {
      boolean holdsChanges = position > checkpointedPosition;
      if (holdsChanges && fault == Fault.STALL) {
        System.out.println("The checkpoint has stalled.");
        Thread.sleep(Long.MAX_VALUE);
      }
      if (holdsChanges && fault == Fault.HALT) fatalCheckpoint = Math.min(fatalCheckpoint, context.getCheckpointId());
      checkpointedPosition = position;
      state.update(List.of(position));
    }

    /** Hudi hears of the checkpoint at the same moment, and has not committed yet. A halt, like a kill, runs no hook. */
    @Override
    public void notifyCheckpointComplete(long checkpoint) {
      if (checkpoint >= fatalCheckpoint) Runtime.getRuntime().halt(137);
    }
  }
}
