type Tables = { tableId: string }[];

/** The derived tables, each with the tables that it reads. */
export class StepGraph<Step extends { tableId: string; sources: Tables }> {
  private readonly writerOf: Map<string, Step>;

  constructor(steps: Step[]) {
    this.writerOf = new Map(steps.map((step) => [step.tableId, step]));
  }

  /** Returns the steps that write any of these tables, and all the steps upstream of those. */
  stepsInto(tables: Tables): Step[] {
    const found = new Set(this.writersOf(tables));
    // Iterating over a Set also visits the items that are added during the loop.
    for (const { sources } of found) for (const step of this.writersOf(sources)) found.add(step);
    return [...found];
  }

  /** Whether the table is one of these sources, or upstream of one. */
  feeds(tableId: string, sources: Tables): boolean {
    const reached = [...sources, ...this.stepsInto(sources).flatMap((step) => step.sources)];
    return reached.some((each) => each.tableId === tableId);
  }

  private writersOf(tables: Tables): Step[] {
    return tables.flatMap(({ tableId }) => this.writerOf.get(tableId) ?? []);
  }
}
