import { afterAll, beforeAll } from 'vitest';
import { freePort } from '../service/free-port.ts';
import { Program } from '../service/program.ts';
import { findProgram } from '../service/servers.ts';
import { useTestAwsEnvironment } from './aws-environment.ts';
import { pythonPackages } from './installed.ts';

/** moto on loopback as Glue, for this file's tests. This process and its children reach it. */
export function glueForThisFile(): { port: number } {
  const address = { port: 0 };
  let program: Program;
  beforeAll(async () => {
    address.port = await freePort();
    const PYTHONPATH = pythonPackages('moto-5.2.7', ['moto[glue]==5.2.7', 'flask', 'flask-cors']);
    program = new Program(
      findProgram('python3'),
      ['-m', 'moto.server', '-H', '127.0.0.1', '-p', String(address.port)],
      {
        env: { PYTHONPATH },
      },
    );
    await program.prints(/Running on/);
    useTestAwsEnvironment({ AWS_ENDPOINT_URL_GLUE: `http://127.0.0.1:${address.port}` });
  });
  afterAll(() => program?.dispose());
  return address;
}
