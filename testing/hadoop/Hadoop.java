import com.sun.net.httpserver.HttpServer;
import java.io.File;
import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.IHMSHandler;
import org.apache.hadoop.hive.metastore.RetryingHMSHandler;
import org.apache.hadoop.hive.metastore.TUGIBasedProcessor;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.hadoop.hive.shims.ShimLoader;
import org.apache.hadoop.hive.thrift.TUGIContainingTransport;
import org.apache.thrift.TProcessor;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;
import org.apache.thrift.transport.TTransportFactory;

/**
 * HDFS with two name nodes, and a Hive metastore, as the site files on the class path describe them. Its arguments are
 * the port for orders, the metastore's, and that of a second door to the metastore which asks for Kerberos, or 0.
 */
public class Hadoop {
  static int active = 0;

  public static void main(String[] args) throws Exception {
    Configuration conf = new HdfsConfiguration();
    MiniDFSCluster hdfs = startHdfs(conf);
    startMetastore(Integer.parseInt(args[1]), Integer.parseInt(args[2]));

    HttpServer orders = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])), 0);
    orders.createContext("/failover", exchange -> {
      hdfs.transitionToStandby(active);
      hdfs.transitionToActive(active = 1 - active);
      exchange.sendResponseHeaders(204, -1);
    });
    orders.start();
    System.out.println("Ready for orders");
  }

  static MiniDFSCluster startHdfs(Configuration conf) throws Exception {
    var service = new MiniDFSNNTopology.NSConf("lake");
    for (String node : new String[] {"nn1", "nn2"}) {
      service.addNN(new MiniDFSNNTopology.NNConf(node)
          .setIpcPort(portIn(conf.get("dfs.namenode.rpc-address.lake." + node)))
          .setHttpPort(portIn(conf.get("dfs.namenode.http-address.lake." + node))));
    }
    MiniDFSCluster hdfs = new MiniDFSCluster.Builder(conf, new File("hdfs"))
        .nnTopology(new MiniDFSNNTopology().addNameservice(service)).numDataNodes(1).build();
    hdfs.transitionToActive(active);
    hdfs.waitActive(active);
    hdfs.getFileSystem(active).setPermission(new Path("/"), new FsPermission((short) 0777));
    return hdfs;
  }

  /** Hive's own launcher listens on every interface. */
  static void startMetastore(int plainPort, int kerberosPort) throws Exception {
    HiveConf conf = new HiveConf();
    TxnDbUtil.prepDb(conf);
    IHMSHandler handler = RetryingHMSHandler.getProxy(conf, new HiveMetaStore.HMSHandler("test", conf, false), false);
    serve(plainPort, new TUGIBasedProcessor<>(handler), new TUGIContainingTransport.Factory());
    if (kerberosPort == 0) return;
    var sasl = ShimLoader.getHadoopThriftAuthBridge()
        .createServer(conf.get("dfs.namenode.keytab.file"), conf.get("dfs.namenode.kerberos.principal"));
    var layers = Map.of("javax.security.sasl.qop", "auth-conf");
    serve(kerberosPort, sasl.wrapProcessor(new ThriftHiveMetastore.Processor<>(handler)), sasl.createTransportFactory(layers));
  }

  static void serve(int port, TProcessor processor, TTransportFactory transports) throws Exception {
    var socket = new TServerSocket(new InetSocketAddress("127.0.0.1", port));
    var server = new TThreadPoolServer(new TThreadPoolServer.Args(socket).processor(processor).transportFactory(transports));
    new Thread(server::serve).start();
  }

  static int portIn(String address) {
    return Integer.parseInt(address.split(":")[1]);
  }
}
