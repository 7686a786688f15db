import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../service/free-port.ts';
import { JavaServer, type Message } from './java-server.ts';

export const KEYS = { accessKey: 'reader', secretKey: 'rocket-secret' };

/** A RocketMQ of its own, on loopback, which asks for `KEYS`. */
export class RocketMq extends JavaServer {
  address = '';

  async start(): Promise<void> {
    const [nameServer, broker] = [await freePort(), await freePort()];
    this.address = `127.0.0.1:${nameServer}`;
    writeFileSync(join(this.folder, 'namesrv.conf'), `bindAddress=127.0.0.1\nlistenPort=${nameServer}`);
    writeFileSync(
      join(this.folder, 'broker.conf'),
      `brokerName=a
      namesrvAddr=${this.address}
      brokerIP1=127.0.0.1
      brokerIP2=127.0.0.1
      bindAddress=127.0.0.1
      listenPort=${broker}
      fetchNamesrvAddrByAddressServer=false
      fetchNameSrvAddrByDnsLookup=false
      metricsExporterType=DISABLE
      autoCreateTopicEnable=false
      brokerFastFailureEnable=false
      diskMaxUsedSpaceRatio=95
      mappedFileSizeCommitLog=67108864
      maxHashSlotNum=10000
      maxIndexNum=40000
      authenticationEnabled=true
      authenticationMetadataProvider=org.apache.rocketmq.auth.authentication.provider.LocalAuthenticationMetadataProvider
      initAuthenticationUser=${JSON.stringify({ username: KEYS.accessKey, password: KEYS.secretKey })}
      innerClientAuthenticationCredentials=${JSON.stringify(KEYS)}`,
    );
    const artifacts = ['broker', 'namesrv'].map((part) => `org.apache.rocketmq:rocketmq-${part}:5.5.0`);
    await this.launch('RocketMqServer', artifacts, [this.address, KEYS.accessKey, KEYS.secretKey]);
  }

  create(topic: string, queues: number): Promise<void> {
    return this.order('queues', { topic, number: queues });
  }

  widen(topic: string, queues: number): Promise<void> {
    return this.create(topic, queues);
  }

  send(topic: string, messages: Message[], how: { codec?: string } = {}): Promise<void> {
    return this.order('send', { topic, ...how }, messages);
  }
}
