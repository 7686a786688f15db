import { checkResolved, guardedLookup } from '@laketender/common/address-guard';
import type { KafkaSource } from '@laketender/contracts/ingestion-sources';
import type { OutboundHosts } from '@laketender/security/outbound-hosts';
import * as kafka from '@platformatic/kafka';
import type { Fetched, Topic } from '../messages/queue-stream.ts';
import { SourceError } from '../source-error.ts';
import { tlsOptionsOf } from '../tls.ts';
import { completeCodecs } from './codecs.ts';
import { committedMessages } from './committed-messages.ts';

const CLIENT_ID = 'laketender';
const WAIT_MS = 300;
const [FETCH_BYTES, PARTITION_BYTES] = [4 * 1024 * 1024, 1024 * 1024];
const [EARLIEST, LATEST] = [-2n, -1n];
/** From this version on, a fetch names a topic by its id. */
const FETCH_BY_ID = 13;
/** The versions of the Fetch request that the client can encode, newest first. */
const FETCH_APIS = [
  kafka.fetchV17,
  kafka.fetchV16,
  kafka.fetchV15,
  kafka.fetchV14,
  kafka.fetchV13,
  kafka.fetchV12,
].map(({ api }) => api);

completeCodecs();

/** Reads a Kafka topic without joining a consumer group, since the Hudi table stores the offsets. */
export class KafkaTopic implements Topic {
  readonly title: string;
  private readonly client: kafka.Consumer;
  /** The connections for fetches, which go only to brokers that `describe` has checked. */
  private readonly leaders: kafka.ConnectionPool;
  private fetchApi: typeof kafka.fetchV17.api | undefined;
  private cluster: kafka.ClusterMetadata | undefined;
  private round = 0;

  constructor(
    private readonly source: KafkaSource,
    private readonly outbound: OutboundHosts,
  ) {
    const { brokers, topic, sasl, tls } = source;
    this.title = `The Kafka topic ${topic}`;
    const connection = {
      ...(sasl && { sasl: { password: '', ...sasl } }),
      ...(tls && {
        tls: { ...tlsOptionsOf(tls), lookup: guardedLookup() },
        tlsServerName: !brokers.some((broker) => /^[\d.]+:|^\[/.test(broker)),
      }),
    };
    this.client = new kafka.Consumer({
      clientId: CLIENT_ID,
      groupId: CLIENT_ID,
      bootstrapBrokers: brokers,
      retries: 2,
      autocreateTopics: false,
      ...connection,
    });
    this.leaders = new kafka.ConnectionPool(CLIENT_ID, connection);
  }

  async describe(): ReturnType<Topic['describe']> {
    const topics = [this.source.topic];
    // Without TLS, the client accepts no custom DNS lookup, so the brokers' addresses are checked here.
    await Promise.all(
      this.source.brokers.map((broker) => checkResolved(broker.replace(/^\[|\]?:\d+$/g, ''))),
    );
    const cluster = await this.client.metadata({ topics, forceUpdate: true });
    for (const { host, port } of cluster.brokers.values()) {
      this.outbound.checkServers(`${host.includes(':') ? `[${host}]` : host}:${port}`);
      await checkResolved(host);
    }
    this.cluster = cluster;
    const offsetsAt = async (timestamp: bigint): Promise<bigint[]> =>
      (
        await this.client.listOffsets({
          topics,
          timestamp,
          isolationLevel: kafka.FetchIsolationLevels.READ_UNCOMMITTED,
        })
      ).get(this.source.topic) ?? [];
    const [firsts, ends] = [await offsetsAt(EARLIEST), await offsetsAt(LATEST)];
    const queues = new Map(
      firsts.map((first, partition) => [queueOf(partition), { first, end: ends[partition] ?? first }]),
    );
    return { id: this.cluster.topics.get(this.source.topic)!.id, queues };
  }

  async fetch(offsets: ReadonlyMap<string, bigint>): Promise<Fetched[]> {
    const { partitions } = this.cluster!.topics.get(this.source.topic)!;
    const byLeader = new Map<number, kafka.fetchV17.FetchRequestPartition[]>();
    // A broker fills its response in the order of the request, so the partitions take turns to come first.
    this.round++;
    for (let i = 0; i < partitions.length; i++) {
      const partition = (i + this.round) % partitions.length;
      const [{ leader }, fetchOffset] = [partitions[partition]!, offsets.get(queueOf(partition))];
      if (fetchOffset === undefined) continue;
      const request = {
        partition,
        fetchOffset,
        currentLeaderEpoch: -1,
        lastFetchedEpoch: -1,
        partitionMaxBytes: PARTITION_BYTES,
      };
      byLeader.set(leader, [...(byLeader.get(leader) ?? []), request]);
    }
    const answers = await Promise.all(
      [...byLeader].map(([leader, wanted]) => this.fetchFrom(leader, wanted)),
    );
    return answers.flat().map((answer) => {
      const queue = queueOf(answer.partitionIndex);
      return { queue, ...committedMessages(answer, offsets.get(queue)!), end: answer.highWatermark };
    });
  }

  async close(): Promise<void> {
    await Promise.all([this.leaders.close(), Promise.resolve(this.client.close(true))]);
  }

  /**
   * The client's own `fetch` lets aborted messages through if a producer aborts twice, or its marker comes
   * later.
   */
  private async fetchFrom(
    leader: number,
    partitions: kafka.fetchV17.FetchRequestPartition[],
  ): Promise<kafka.fetchV17.FetchResponsePartition[]> {
    const { cluster, source } = this;
    const broker = cluster!.brokers.get(leader);
    if (!broker) throw new SourceError(`${this.title}: ${queueOf(partitions[0]!.partition)} has no leader.`);
    const api = (this.fetchApi ??= await this.negotiateFetchApi());
    const connection = await this.leaders.get(broker);
    const topicId = api.version >= FETCH_BY_ID ? cluster!.topics.get(source.topic)!.id : source.topic;
    const [isolation, noSession] = [kafka.FetchIsolationLevels.READ_COMMITTED, [0, -1] as const];
    const { responses } = await api.async(
      connection,
      WAIT_MS,
      1,
      FETCH_BYTES,
      isolation,
      ...noSession,
      [{ topicId, partitions }],
      [],
      '',
    );
    return responses.flatMap((topic) => topic.partitions);
  }

  private async negotiateFetchApi(): Promise<typeof kafka.fetchV17.api> {
    const offered = (await this.client.listApis()).find(({ name }) => name === 'Fetch');
    const api = FETCH_APIS.find(
      ({ version }) => offered && version >= offered.minVersion && version <= offered.maxVersion,
    );
    if (!api) throw new SourceError(`${this.title}: its brokers offer no version of Fetch from 12 to 17.`);
    return api;
  }
}

function queueOf(partition: number): string {
  return `partition ${partition}`;
}
