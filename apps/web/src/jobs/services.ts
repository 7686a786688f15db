import type { Service } from '@laketender/contracts/services/declarations';

interface ServiceWords {
  name: string;
  /** What the service does, for a user who is about to run it. */
  purpose: string;
  /** The text of the button that runs the service. */
  verb: string;
  /** The label of the files that the service's receipt counts. */
  files: string;
}

export const SERVICES: Record<Service, ServiceWords> = {
  compaction: {
    name: 'Compaction',
    purpose: 'Folds log files into new base files, so that queries have less to merge.',
    verb: 'Compact',
    files: 'Files that a query reads',
  },
  clustering: {
    name: 'Clustering',
    purpose: 'Merges small files and sorts their rows, so that filters skip more.',
    verb: 'Cluster',
    files: 'Files that a query reads',
  },
  cleaning: {
    name: 'Cleaning',
    purpose: 'Deletes old file slices. The latest rows and all savepoints stay.',
    verb: 'Delete the files',
    files: 'Obsolete files',
  },
  archival: {
    name: 'Archival',
    purpose: 'Moves old instants off the active timeline, which every reader lists.',
    verb: 'Archive',
    files: 'Timeline and metadata files',
  },
  metadata: {
    name: 'Metadata upkeep',
    purpose: 'Compacts, cleans and archives the metadata table, if the writers do not.',
    verb: 'Run the upkeep',
    files: 'Files of the metadata table',
  },
  expiry: {
    name: 'Partition expiry',
    purpose: 'Drops old partitions, by their last write or by the date in their path.',
    verb: 'Drop the partitions',
    files: 'Files in those partitions',
  },
  rollback: {
    name: 'Rollback',
    purpose: 'Removes what a failed write or service left. It never undoes a completed write.',
    verb: 'Roll back',
    files: 'Files of the failed work',
  },
  savepoint: {
    name: 'Savepoint',
    purpose: "Keeps a write's files from every cleaner, so that the table can be restored to it.",
    verb: 'Create the savepoint',
    files: 'Files kept from the cleaner',
  },
  'savepoint-deletion': {
    name: 'Savepoint deletion',
    purpose: 'Removes a savepoint, so that cleaning and archival can move past it.',
    verb: 'Delete the savepoint',
    files: 'Files kept from the cleaner',
  },
  restore: {
    name: 'Restore',
    purpose: 'Undoes every write after a savepoint. Stop all writers first.',
    verb: 'Restore',
    files: 'Files of the undone writes',
  },
  trial: {
    name: 'Spark trial',
    purpose:
      "Runs our engine and Hudi's own on copies of one plan, and compares their rows. It only reads the table.",
    verb: 'Start the trial',
    files: 'Files',
  },
  repair: {
    name: 'Repair',
    purpose: "Carries out the remedy of one of the doctor's findings.",
    verb: 'Repair',
    files: 'Files that the repair touched',
  },
};

export const UPKEEP_STEPS = {
  archival: 'Archive the timeline',
  'metadata-archival': "Archive the metadata table's timeline",
  'metadata-compaction': 'Compact the metadata table',
  'metadata-cleaning': 'Clean the metadata table',
};
