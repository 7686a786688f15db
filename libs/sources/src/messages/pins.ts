/** What a topic's messages have shown so far, and later ones must agree with. It is committed with the offsets. */
export interface Pins {
  /** The id that `avroSchema` is taken to have, if the source does not say. */
  schemaId?: number;
  /** The database, the schema and the name of the table whose change events are taken. */
  table?: string[];
  /** Set once a message's key was not its row's. A tombstone then names no row. */
  hasOtherKeys?: true;
}
