import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Program } from './program.ts';
import { findProgram, postgresProgram } from './servers.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export interface ComposeService {
  command: string[] | null;
  environment: Record<string, string | null>;
  healthcheck?: { test: string[] };
  ports?: { host_ip: string }[];
}

/** The services as `docker compose config` resolves them with these variables and no others. */
export function composeServices(
  variables: Record<string, string | undefined>,
): Record<string, ComposeService> {
  const args = [
    '--file',
    join(ROOT, 'docker-compose.yml'),
    '--env-file',
    devNull,
    'config',
    '--format',
    'json',
  ];
  const { status, stdout, stderr } = spawnSync(findProgram('docker-compose'), args, {
    env: variables,
    encoding: 'utf8',
  });
  if (status !== 0 || stderr) throw new Error(stderr);
  return (JSON.parse(stdout) as { services: Record<string, ComposeService> }).services;
}

/** Runs the services' own commands and environments as plain processes. Only their addresses move, to loopback. */
export class PlainCompose {
  constructor(
    private readonly services: Record<string, ComposeService>,
    /** For each port in the file, a free one. */
    private readonly ports: Record<string, number>,
  ) {}

  environmentOf(name: string): Record<string, string> {
    const set = Object.entries(this.services[name]!.environment).filter(([, value]) => value !== null);
    return Object.fromEntries(set.map(([variable, value]) => [variable, this.moved(value!)]));
  }

  /** Runs a service of our image, through the Dockerfile's entry point. */
  runLaketender(name: string): Program {
    const [, entryPoint = ''] =
      /^ENTRYPOINT (.*)$/m.exec(readFileSync(join(ROOT, 'Dockerfile'), 'utf8')) ?? [];
    return this.run(name, [...(JSON.parse(entryPoint) as string[]), ...this.services[name]!.command!]);
  }

  runRedis(): Program {
    return this.run('redis', [...this.services.redis!.command!, '--bind', '127.0.0.1']);
  }

  /** Throws unless the service's health check passes. */
  checkHealth(name: string): void {
    const [, program = '', ...args] = this.services[name]!.healthcheck!.test.map((word) => this.moved(word));
    const path = program.startsWith('pg_') ? postgresProgram(program) : findProgram(program);
    execFileSync(path, args, { env: this.environmentOf(name), stdio: 'pipe' });
  }

  private run(name: string, words: string[]): Program {
    const [program = '', ...args] = words.map((word) => this.moved(word));
    return new Program(findProgram(program), args, { cwd: ROOT, env: this.environmentOf(name) });
  }

  private moved(text: string): string {
    return text
      .replace(/(?<=@)(postgres|redis)(?=:)|^0\.0\.0\.0$/, '127.0.0.1')
      .replace(/(?<=^|127\.0\.0\.1:)\d+(?=$|\/)/, (number) => String(this.ports[number] ?? number));
  }
}
