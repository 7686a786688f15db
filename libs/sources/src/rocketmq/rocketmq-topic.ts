import { setTimeout as sleep } from 'node:timers/promises';
import type { RocketMqSource } from '@laketender/contracts/ingestion-sources';
import type { OutboundHosts } from '@laketender/security/outbound-hosts';
import type { Fetched, Topic } from '../messages/queue-stream.ts';
import { Remoting, type Reply } from './remoting.ts';
import { storedMessages } from './stored-messages.ts';

interface Route {
  brokerDatas: { brokerName: string; brokerAddrs: Record<string, string> }[];
  queueDatas: { brokerName: string; readQueueNums: number; perm: number }[];
}

interface Queue {
  address: string;
  fields: { topic: string; queueId: number; bname: string };
}

const Request = { pull: 11, maxOffset: 30, minOffset: 31, route: 105 };
const [FOUND, CAUGHT_UP, NONE_MATCHED] = [0, 19, 20];
const [IS_READABLE, HAS_SUBSCRIPTION] = [4, 4];
const WAIT_MS = 300;
const EVERY_MESSAGE = { sysFlag: HAS_SUBSCRIPTION, subscription: '*', subVersion: 0, expressionType: 'TAG' };

/** Reads a RocketMQ topic without committing offsets to the broker, since the Hudi table stores them. */
export class RocketMqTopic implements Topic {
  readonly title: string;
  private readonly connections = new Map<string, Remoting>();
  private queues = new Map<string, Queue>();

  constructor(
    private readonly source: RocketMqSource,
    private readonly outbound: OutboundHosts,
  ) {
    this.title = `The RocketMQ topic ${source.topic}`;
  }

  async describe(): ReturnType<Topic['describe']> {
    const { topic, nameServers } = this.source;
    const ask = (server: string): Promise<Reply> => this.ask(server, Request.route, { topic });
    const { body } = await nameServers
      .slice(1)
      .reduce((asked, server) => asked.catch(() => ask(server)), ask(nameServers[0]!));
    // RocketMQ's JSON can have unquoted numbers as keys.
    const route = JSON.parse(body.toString().replace(/([{,])(\d+):/g, '$1"$2":')) as Route;
    this.queues = new Map(
      route.queueDatas.flatMap(({ brokerName: bname, readQueueNums, perm }) => {
        // The master has the lowest broker id.
        const [address] = Object.values(
          route.brokerDatas.find(({ brokerName }) => brokerName === bname)?.brokerAddrs ?? {},
        );
        const length = address && perm & IS_READABLE ? readQueueNums : 0;
        return Array.from({ length }, (_, queueId): [string, Queue] => [
          `queue ${queueId} of ${bname}`,
          { address: address!, fields: { topic, queueId, bname } },
        ]);
      }),
    );
    const ranges = [...this.queues].map(async ([name, { address, fields }]) => {
      const offset = async (code: number): Promise<bigint> =>
        BigInt((await this.ask(address, code, fields)).extFields!.offset!);
      return [
        name,
        { first: await offset(Request.minOffset), end: await offset(Request.maxOffset) },
      ] as const;
    });
    return { id: topic, queues: new Map(await Promise.all(ranges)) };
  }

  async fetch(offsets: ReadonlyMap<string, bigint>): Promise<Fetched[]> {
    const fetched = await Promise.all([...offsets].map(([queue, offset]) => this.pull(queue, offset)));
    if (fetched.every(({ messages }) => messages.length === 0)) await sleep(WAIT_MS);
    return fetched;
  }

  close(): Promise<void> {
    for (const connection of this.connections.values()) connection.close();
    return Promise.resolve();
  }

  private async pull(queue: string, queueOffset: bigint): Promise<Fetched> {
    const { address, fields } = this.queues.get(queue)!;
    const wanted = {
      consumerGroup: this.source.group,
      queueOffset,
      maxMsgNums: 800,
      commitOffset: 0,
      suspendTimeoutMillis: 0,
    };
    const {
      code,
      body,
      extFields = {},
    } = await this.ask(address, Request.pull, { ...fields, ...EVERY_MESSAGE, ...wanted }, [
      CAUGHT_UP,
      NONE_MATCHED,
    ]);
    const next = code === CAUGHT_UP ? queueOffset : BigInt(extFields.nextBeginOffset!);
    return {
      queue,
      messages: code === FOUND ? storedMessages(body) : [],
      next,
      end: BigInt(extFields.maxOffset ?? next),
    };
  }

  private async ask(
    address: string,
    code: number,
    fields: Parameters<Remoting['request']>[1],
    alsoFine: number[] = [],
  ): Promise<Reply> {
    let connection = this.connections.get(address);
    if (!connection || connection.failure) {
      this.outbound.checkServers(address);
      this.connections.set(address, (connection = new Remoting(address, this.source)));
    }
    const reply = await connection.request(code, fields);
    if (reply.code === FOUND || alsoFine.includes(reply.code)) return reply;
    throw new Error(
      `${address} answered with the code ${reply.code}: ${reply.remark?.split('\n')[0] ?? 'no reason'}`,
    );
  }
}
