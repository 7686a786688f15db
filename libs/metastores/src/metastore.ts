export interface Column {
  name: string;
  /** As Hive writes it, such as `array<string>`. */
  type: string;
  comment?: string | undefined;
}

/** The parts of a table's entry that we read or write. */
export interface Entry {
  database: string;
  name: string;
  location: string;
  inputFormat: string;
  outputFormat: string;
  serde: string;
  serdeParameters: Record<string, string>;
  columns: Column[];
  partitionKeys: Column[];
  parameters: Record<string, string>;
}

/** Without `columns`, the entry keeps its own. */
export type EntryChange = Pick<Entry, 'parameters'> & Partial<Pick<Entry, 'columns'>>;

export interface Partition {
  values: string[];
  location: string;
}

/** A catalog of tables. Each change can be repeated without harm. The caller must `close` it. */
export interface Metastore {
  /** Spells a location as this catalog's readers want it. */
  spell(location: string): string;
  databases(): Promise<string[]>;
  entriesIn(database: string): AsyncIterable<Entry>;
  find(database: string, name: string): Promise<Entry | undefined>;
  /** Creates an external table, and its database if that is missing. A name that is taken is no error. */
  create(entry: Entry): Promise<void>;
  /** Reads the entry anew, and changes nothing but what `change` returns, if it returns anything. */
  alter(entry: Entry, change: (current: Entry) => EntryChange | undefined): Promise<void>;
  partitionsOf(entry: Entry): Promise<Partition[]>;
  addPartitions(entry: Entry, partitions: Partition[]): Promise<void>;
  /** Deletes no file. */
  dropPartitions(entry: Entry, partitions: Partition[]): Promise<void>;
  close(): void;
}
