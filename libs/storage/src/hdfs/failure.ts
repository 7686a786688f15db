import { errorCodeOf, isUnreachable, messageOf } from '@laketender/common/errors';
import type { HttpAnswer } from '../http-exchange.ts';
import { codedError } from '../object-store/errors.ts';

/** Our codes for Hadoop's exceptions. Those of a local disk are the ones that callers test for. */
const CODES: [exception: RegExp, code: string][] = [
  // A standby name node wraps its refusal in another exception when it checks a token.
  [
    /StandbyException|RetriableException|SafeModeException|Operation category \w+ is not supported in state/,
    'EAGAIN',
  ],
  [/InvalidToken/, 'ETOKEN'],
  [/^(FileNotFoundException|ParentNotDirectoryException)|\(is not a directory\)/, 'ENOENT'],
  [/^FileAlreadyExistsException/, 'EEXIST'],
  [/^AccessControlException/, 'EACCES'],
  [/^PathIsNotEmptyDirectoryException/, 'ENOTEMPTY'],
];

/** Turns an answer that is no success into an error that says Hadoop's own cause. */
export function failureIn({ status, headers, body }: HttpAnswer): Error {
  if (status === 401 && /negotiate/i.test(headers['www-authenticate'] ?? ''))
    return codedError('EAUTH', 'the name node asks for Kerberos, and did not accept us');
  const remote = remoteExceptionIn(body);
  if (!remote)
    return codedError(
      status >= 500 ? 'EAGAIN' : 'EPROTO',
      `the server answered ${status}, and not as WebHDFS does`,
    );
  const words = `${remote.exception}: ${remote.message?.split('\n')[0]}`;
  return codedError(CODES.find(([pattern]) => pattern.test(words))?.[1] ?? 'EREMOTE', `HDFS said ${words}`);
}

/** Whether the request may succeed on the other name node, or a little later. */
export function isTransient(error: unknown): boolean {
  return errorCodeOf(error) === 'EAGAIN' || isUnreachable(error);
}

export function unreachableError(nameNodes: URL[], cause: unknown): Error {
  const hosts = nameNodes.map(({ host }) => host).join(' or ');
  const advice =
    "Check the network, and name the name nodes in the storage's settings or through HADOOP_CONF_DIR";
  const message = `HDFS cannot be reached through ${hosts} (${messageOf(cause) || errorCodeOf(cause)}). ${advice}`;
  return codedError(errorCodeOf(cause) ?? 'EAGAIN', message, cause);
}

function remoteExceptionIn(body: Buffer): { exception: string; message: string | null } | undefined {
  try {
    return (
      JSON.parse(body.toString()) as {
        RemoteException?: { exception: string; message: string | null };
      } | null
    )?.RemoteException;
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}
