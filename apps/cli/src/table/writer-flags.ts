import {
  HUDI_RELEASE,
  WRITER_ENGINES,
  WRITER_JOBS,
  type WriterDeclaration,
  type WriterEngine,
  type WriterJob,
} from '@laketender/contracts/writer-profile';
import { InvalidArgumentError, Option, type Command } from 'commander';

export interface WriterFlags {
  writerEngine?: WriterEngine;
  writerRelease?: string;
  writerJob?: WriterJob;
  writerNonBlocking?: boolean;
  index?: string;
  timezone?: string;
}

/** The flags that declare what storage does not show of the table's writers. */
export function withWriterFlags(command: Command): Command {
  return command
    .option('--index <type>', "the writers' hoodie.index.type")
    .addOption(
      new Option('--writer-engine <engine>', 'what writes the table; inferred where possible').choices(
        WRITER_ENGINES,
      ),
    )
    .option('--writer-release <release>', "the writers' release of Hudi, such as 1.0.2", parseRelease)
    .addOption(
      new Option('--writer-job <kind>', "the writers' kind of job; inferred where possible").choices(
        WRITER_JOBS,
      ),
    )
    .option('--writer-non-blocking', 'the writers use non-blocking concurrency control');
}

export function writerOf(flags: WriterFlags): WriterDeclaration {
  return {
    engine: flags.writerEngine,
    release: flags.writerRelease,
    job: flags.writerJob,
    nonBlocking: flags.writerNonBlocking,
    index: flags.index,
    timezone: flags.timezone,
  };
}

export function parseRelease(text: string): string {
  if (HUDI_RELEASE.test(text)) return text;
  throw new InvalidArgumentError('Give a release of Hudi, such as 1.0.2.');
}
