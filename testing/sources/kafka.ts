import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../service/free-port.ts';
import { JavaServer, type Message } from './java-server.ts';

/** A Kafka of its own, on loopback. A second listener asks for TLS and SASL. */
export class Kafka extends JavaServer {
  address = '';
  guardedAddress = '';
  certificate = '';

  async start(): Promise<void> {
    const [plain, guarded, controller] = [await freePort(), await freePort(), await freePort()].map(
      (port) => `127.0.0.1:${port}`,
    );
    [this.address, this.guardedAddress] = [plain!, guarded!];
    const store = ['-keystore', 'keys.p12', '-storepass', 'test-only', '-alias', 'broker'];
    const keytool = (...args: string[]): string =>
      execFileSync('keytool', [...args, ...store], { cwd: this.folder, encoding: 'utf8', stdio: 'pipe' });
    keytool('-genkeypair', '-keyalg', 'EC', '-dname', 'CN=broker', '-ext', 'SAN=ip:127.0.0.1');
    this.certificate = keytool('-exportcert', '-rfc');
    const listeners = `PLAINTEXT://${plain},SASL_SSL://${guarded},CONTROLLER://${controller}`;
    const modules = 'org.apache.kafka.common.security';
    writeFileSync(
      join(this.folder, 'server.properties'),
      `process.roles=broker,controller
      node.id=1
      controller.quorum.voters=1@${controller}
      controller.listener.names=CONTROLLER
      listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
      log.dirs=data
      listeners=${listeners}
      advertised.listeners=${listeners}
      auto.create.topics.enable=false
      offsets.topic.replication.factor=1
      log.cleaner.dedupe.buffer.size=8388608
      transaction.state.log.replication.factor=1
      transaction.state.log.min.isr=1
      transaction.state.log.num.partitions=1
      ssl.keystore.type=PKCS12
      ssl.keystore.location=keys.p12
      ssl.keystore.password=test-only
      sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
      listener.name.sasl_ssl.plain.sasl.jaas.config=${modules}.plain.PlainLoginModule required user_reader="plain-secret";
      listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=${modules}.scram.ScramLoginModule required;`,
    );
    await this.launch('KafkaServer', ['org.apache.kafka:kafka_2.13:4.4.0'], [this.address]);
  }

  create(topic: string, partitions: number): Promise<void> {
    return this.order('create', { topic, number: partitions });
  }

  widen(topic: string, partitions: number): Promise<void> {
    return this.order('widen', { topic, number: partitions });
  }

  /** Of the first partition, as retention would. */
  dropBefore(topic: string, offset: number): Promise<void> {
    return this.order('drop', { topic, number: offset });
  }

  send(
    topic: string,
    messages: Message[],
    how: { codec?: string; transaction?: 'commit' | 'abort' | 'open' } = {},
  ): Promise<void> {
    return this.order('send', { topic, codec: 'none', ...how }, messages);
  }
}
