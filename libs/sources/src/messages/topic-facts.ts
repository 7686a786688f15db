/**
 * Facts learned from a topic's messages, which later messages must agree with. They are committed with the
 * offsets, under the key `pins`.
 */
export interface TopicFacts {
  /** The schema id assumed for `avroSchema`, if the source sets no `schemaId`. */
  schemaId?: number;
  /** The database, the schema and the name of the table whose change events are taken. */
  table?: string[];
  /** Set once a message's key has differed from its row's record key. A tombstone then identifies no row. */
  hasOtherKeys?: true;
}
