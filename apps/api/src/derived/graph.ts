/** A derived table, and the tables that it reads. */
export interface Step {
  tableId: string;
  sources: { tableId: string }[];
}

/** The steps that lead to any of these tables, directly or not. */
export function stepsInto<T extends Step>(steps: T[], tables: { tableId: string }[]): T[] {
  const writerOf = new Map(steps.map((step) => [step.tableId, step]));
  const found = new Set(tables.flatMap(({ tableId }) => writerOf.get(tableId) ?? []));
  // A set is also walked through what is added to it meanwhile.
  for (const { sources } of found)
    for (const step of sources.flatMap(({ tableId }) => writerOf.get(tableId) ?? [])) found.add(step);
  return [...found];
}

/** Whether the table's rows reach these sources. */
export function feeds(steps: Step[], tableId: string, sources: { tableId: string }[]): boolean {
  return [...sources, ...stepsInto(steps, sources).flatMap((step) => step.sources)].some(
    (each) => each.tableId === tableId,
  );
}
