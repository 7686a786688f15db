import { archiveOnSpark } from '../archival/spark.ts';
import { cleanOnSpark } from '../cleaning/spark.ts';
import { clusterOnSpark } from '../clustering/spark.ts';
import { compactOnSpark } from '../compaction/spark.ts';
import type { EngineRequest } from '../executor/request.ts';
import { restoreOnSpark } from '../restore/spark.ts';
import { rollBackOnSpark } from '../rollback/spark.ts';
import { SparkJob } from './job.ts';
import type { SparkOutcome } from './outcome.ts';
import { refuseSlowClock } from './writers-zone.ts';

/** Runs a service with Hudi's own code. We plan, hold the lock and verify, and Hudi executes and commits. */
export async function onSpark(location: string, request: EngineRequest): Promise<SparkOutcome> {
  const job = await SparkJob.prepare(location, request.service, request.options);
  refuseSlowClock(job.execution.table, job.execution.session.clock);
  try {
    return await serve(job, request);
  } finally {
    await job.stop();
  }
}

function serve(job: SparkJob, { service, options }: EngineRequest): Promise<SparkOutcome> {
  switch (service) {
    case 'compaction':
      return compactOnSpark(job, options);
    case 'clustering':
      return clusterOnSpark(job, options);
    case 'cleaning':
      return cleanOnSpark(job, options);
    case 'archival':
      return archiveOnSpark(job, options);
    case 'rollback':
      return rollBackOnSpark(job, options);
    case 'restore':
      return restoreOnSpark(job, options);
  }
}
