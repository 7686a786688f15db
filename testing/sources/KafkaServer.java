import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.*;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** A broker, with Kafka's own clients. Arguments: the port for orders, and the broker's address. */
public class KafkaServer {
  static final Map<String, Producer<byte[], byte[]>> producers = new HashMap<>();
  static final Set<Producer<byte[], byte[]>> inTransaction = new HashSet<>();
  static String address;
  static Admin admin;

  public static void main(String[] args) throws Exception {
    address = args[1];
    String[] format = {"format", "-t", "MkU3OEVBNTcwNTJENDM2Qg", "-c", "server.properties", "-S", "SCRAM-SHA-512=[name=reader,password=scram-secret]"};
    kafka.tools.StorageTool.execute(format, System.out);
    new Thread(() -> kafka.Kafka.main(new String[] {"server.properties"})).start();
    admin = Admin.create(Map.of("bootstrap.servers", address, "default.api.timeout.ms", 180_000));
    admin.describeCluster().nodes().get();
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])), 0);
    server.createContext("/", exchange -> {
      try {
        obey(exchange);
        exchange.sendResponseHeaders(200, -1);
      } catch (Exception error) {
        exchange.sendResponseHeaders(500, 0);
        exchange.getResponseBody().write(error.toString().getBytes());
      }
      exchange.close();
    });
    server.start();
    System.out.println("Ready for orders");
  }

  static void obey(HttpExchange exchange) throws Exception {
    Map<String, String> given = new HashMap<>();
    for (String field : exchange.getRequestURI().getQuery().split("&")) given.put(field.split("=")[0], field.split("=")[1]);
    String topic = given.get("topic");
    int number = Integer.parseInt(given.getOrDefault("number", "0"));
    switch (exchange.getRequestURI().getPath()) {
      case "/create" -> admin.createTopics(List.of(new NewTopic(topic, number, (short) 1))).all().get();
      case "/widen" -> {
        admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(number))).all().get();
        // A producer would not learn of the new partitions for a while.
        producers.values().forEach(Producer::close);
        producers.clear();
      }
      case "/drop" -> admin.deleteRecords(Map.of(new TopicPartition(topic, 0), RecordsToDelete.beforeOffset(number))).all().get();
      default -> send(topic, given.get("codec"), given.get("transaction"), new String(exchange.getRequestBody().readAllBytes()));
    }
  }

  /** A transaction is to be committed, aborted or left open. Without one, `transaction` is null. */
  static void send(String topic, String codec, String transaction, String lines) throws Exception {
    Producer<byte[], byte[]> producer = producers.computeIfAbsent(codec + (transaction != null), name -> {
      Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", address, "compression.type", codec, "batch.size", 65536));
      if (transaction != null) settings.put("transactional.id", name);
      var made = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
      if (transaction != null) made.initTransactions();
      return made;
    });
    if (transaction != null && inTransaction.add(producer)) producer.beginTransaction();
    List<Future<RecordMetadata>> sent = new ArrayList<>();
    lines.lines().map(line -> line.split(" ", -1)).forEach(parts -> {
      byte[] value = parts.length > 1 ? Base64.getDecoder().decode(parts[1]) : null;
      String[] address = parts[0].split(":");
      byte[] key = address.length > 1 ? Base64.getDecoder().decode(address[1]) : null;
      sent.add(producer.send(new ProducerRecord<>(topic, Integer.valueOf(address[0]), key, value)));
    });
    producer.flush();
    for (Future<RecordMetadata> each : sent) each.get();
    if (transaction == null || transaction.equals("open")) return;
    inTransaction.remove(producer);
    if (transaction.equals("commit")) producer.commitTransaction();
    else producer.abortTransaction();
  }
}
