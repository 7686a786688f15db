import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.*;
import org.apache.rocketmq.acl.common.*;
import org.apache.rocketmq.broker.*;
import org.apache.rocketmq.client.producer.*;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.*;
import org.apache.rocketmq.namesrv.NamesrvStartup;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.ha.DefaultHAService;

/** A name server and a broker, with RocketMQ's own producer. Arguments: the port for orders, the name server's address, and the keys. */
public class RocketMqServer {
  static BrokerController broker;
  static DefaultMQProducer producer;

  public static void main(String[] args) throws Exception {
    Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
    });
    System.setProperty("rocketmq.home.dir", ".");
    System.setProperty("rocketmq.namesrv.domain", "127.0.0.1");
    NamesrvStartup.main0(new String[] {"-c", "namesrv.conf"});
    broker = BrokerStartup.createBrokerController(new String[] {"-c", "broker.conf"});
    // Replication would listen on every address, and has no setting against that.
    var replication = DefaultMessageStore.class.getDeclaredField("haService");
    replication.setAccessible(true);
    replication.set(broker.getMessageStore(), new DefaultHAService() {
      @Override
      public void start() {}
    });
    broker.start();
    producer = new DefaultMQProducer("tests", new AclClientRPCHook(new SessionCredentials(args[2], args[3])));
    producer.setNamesrvAddr(args[1]);
    producer.setSendMsgTimeout(60_000);
    producer.start();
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
    if (exchange.getRequestURI().getPath().equals("/queues")) {
      int queues = Integer.parseInt(given.get("number"));
      broker.getTopicConfigManager().updateTopicConfig(new TopicConfig(topic, queues, queues, 6));
      broker.registerBrokerAll(false, false, true);
      return;
    }
    // Without a codec, each queue's messages go as one batch, which is never compressed.
    String codec = given.get("codec");
    if (codec != null) producer.setCompressType(CompressionType.of(codec));
    producer.setCompressMsgBodyOverHowmuch(0);
    Map<MessageQueue, List<Message>> batches = new HashMap<>();
    for (String line : new String(exchange.getRequestBody().readAllBytes()).lines().toList()) {
      var queue = new MessageQueue(topic, "a", Integer.parseInt(line.split(" ")[0]));
      var message = new Message(topic, Base64.getDecoder().decode(line.split(" ")[1]));
      if (codec != null) check(producer.send(message, queue));
      else batches.computeIfAbsent(queue, unused -> new ArrayList<>()).add(message);
    }
    for (var batch : batches.entrySet()) check(producer.send(batch.getValue(), batch.getKey()));
  }

  static void check(SendResult result) {
    if (result.getSendStatus() != SendStatus.SEND_OK) throw new IllegalStateException(result.toString());
  }
}
