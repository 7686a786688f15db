import { RefusedError } from '@laketender/common/errors';
import { hadoopSettingsOf, type StorageProvider } from '../provider.ts';
import { joinPath } from '../storage.ts';
import { Cluster } from './cluster.ts';
import { HdfsStorage } from './hdfs-storage.ts';
import { nameNodesOf } from './name-nodes.ts';
import { parseHdfsUrl } from './url.ts';

/** HDFS, through the WebHDFS interface of its name nodes and data nodes. */
export const hdfsProvider: StorageProvider = {
  name: 'HDFS',
  schemes: ['hdfs', 'webhdfs', 'swebhdfs'],
  isLocal: false,
  locks: ['filesystem'],
  fields: [
    {
      name: 'nameNodes',
      label: 'Name nodes',
      hint: "Their HTTP addresses, with commas between them, such as http://nn1:9870. By default, those in HADOOP_CONF_DIR's files.",
      type: 'urls',
    },
    {
      name: 'user',
      label: 'User',
      hint: 'Who we are to a cluster without Kerberos.',
      type: 'text',
      variable: 'HADOOP_USER_NAME',
    },
    {
      name: 'proxyUser',
      label: 'Proxy user',
      hint: 'The user to act as, if the cluster lets us.',
      type: 'text',
      variable: 'HADOOP_PROXY_USER',
    },
    {
      name: 'delegationToken',
      label: 'Delegation token',
      hint: "In URL form. It takes the place of the server's Kerberos identity.",
      type: 'secret',
    },
  ],
  checkSettings({ delegationToken, user, proxyUser }) {
    if (delegationToken && (user ?? proxyUser))
      throw new RefusedError('A delegationToken says who we are, so give no user or proxyUser with it.');
  },
  normalize(url) {
    const { scheme, authority, path } = parseHdfsUrl(url);
    return joinPath(`${scheme}://${authority}`, path);
  },
  open(location, settings) {
    const url = parseHdfsUrl(location);
    return new HdfsStorage(new Cluster(url, settings), `/${url.path}`);
  },
  failureDomainOf: (location) => `The cluster ${parseHdfsUrl(location).authority}`,
  async serversOf(location, settings) {
    const { urls, isConfigured } = await nameNodesOf(parseHdfsUrl(location), settings);
    return isConfigured
      ? []
      : urls.map(
          ({ hostname, port, protocol }) => `${hostname}:${port || (protocol === 'https:' ? 443 : 80)}`,
        );
  },
  hadoop: {
    urlOf: (location) => location,
    // Writers on the cluster itself often leave out its name.
    spellingsOf(location) {
      const { path } = parseHdfsUrl(location);
      return [location, `hdfs:///${path}`, `hdfs:/${path}`, `/${path}`];
    },
    locationsOf: () => [],
    // Spark finds the cluster, and its Kerberos identity, through HADOOP_CONF_DIR.
    settings: () => Promise.resolve({}),
    variables: ({ user, proxyUser }) =>
      hadoopSettingsOf('HADOOP_', { USER_NAME: user, PROXY_USER: proxyUser }),
    classes: {},
  },
};
