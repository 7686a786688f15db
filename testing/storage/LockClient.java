import com.amazonaws.services.dynamodbv2.AcquireLockOptions;
import com.amazonaws.services.dynamodbv2.AmazonDynamoDBLockClient;
import com.amazonaws.services.dynamodbv2.AmazonDynamoDBLockClientOptions;
import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import software.amazon.awssdk.auth.credentials.AwsBasicCredentials;
import software.amazon.awssdk.auth.credentials.StaticCredentialsProvider;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.dynamodb.DynamoDbClient;

/** Takes and releases locks with Amazon's client. Its arguments are the port for orders, DynamoDB's URL and the table. */
public class LockClient {
  static final Map<String, BooleanSupplier> releases = new ConcurrentHashMap<>();

  public static void main(String[] args) throws Exception {
    DynamoDbClient dynamoDb = DynamoDbClient.builder().endpointOverride(URI.create(args[1])).region(Region.US_EAST_1)
        .credentialsProvider(StaticCredentialsProvider.create(AwsBasicCredentials.create("testkey", "testsecret"))).build();
    HttpServer orders = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])), 0);
    orders.setExecutor(Executors.newCachedThreadPool());
    orders.createContext("/", exchange -> {
      Map<String, String> fields = new HashMap<>();
      for (String field : exchange.getRequestURI().getQuery().split("&")) fields.put(field.split("=")[0], field.split("=")[1]);
      try {
        if (exchange.getRequestURI().getPath().equals("/acquire")) acquire(dynamoDb, args[2], fields);
        else if (!releases.remove(fields.get("key")).getAsBoolean()) throw new IllegalStateException("The lock was lost.");
        exchange.sendResponseHeaders(204, -1);
      } catch (Exception error) {
        exchange.sendResponseHeaders(500, 0);
        exchange.getResponseBody().write(error.toString().getBytes());
      }
      exchange.close();
    });
    orders.start();
    System.out.println("Ready for orders");
  }

  static void acquire(DynamoDbClient dynamoDb, String table, Map<String, String> fields) throws Exception {
    long leaseMs = Long.parseLong(fields.get("leaseMs"));
    var client = new AmazonDynamoDBLockClient(AmazonDynamoDBLockClientOptions.builder(dynamoDb, table)
        .withTimeUnit(TimeUnit.MILLISECONDS).withLeaseDuration(leaseMs).withHeartbeatPeriod(leaseMs / 3)
        .withCreateHeartbeatBackgroundThread(Boolean.parseBoolean(fields.get("heartbeats"))).build());
    var lock = client.acquireLock(AcquireLockOptions.builder(fields.get("key")).withTimeUnit(TimeUnit.MILLISECONDS)
        .withAdditionalTimeToWaitForLock(Long.parseLong(fields.get("waitMs"))).build());
    releases.put(fields.get("key"), () -> client.releaseLock(lock));
  }
}
