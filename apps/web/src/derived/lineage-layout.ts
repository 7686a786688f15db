import type { LineageNode } from '@laketender/contracts/derived';

export const BOX = { width: 196, height: 84 };
const GAP = { x: 44, y: 16 };

export interface Placed extends LineageNode {
  x: number;
  y: number;
}

export interface Layout {
  nodes: Placed[];
  /** The SVG path of each edge. */
  edges: string[];
  width: number;
  height: number;
}

/**
 * Lays the graph out from left to right, each node level with its topmost incoming edge if there is room.
 * In `nodes`, each node must come after its upstream nodes. An edge that skips columns takes a row in each
 * of them, so that it never passes behind a node.
 */
export function layOut(nodes: LineageNode[]): Layout {
  const cells = new Map<string, { column: number; row: number }>();
  const filled: number[] = [];
  const take = (column: number, wanted: number): { column: number; row: number } => {
    const row = Math.max(wanted, filled[column] ?? 0);
    filled[column] = row + 1;
    return { column, row };
  };
  const xOf = (column: number): number => column * (BOX.width + GAP.x);
  const yOf = (row: number): number => row * (BOX.height + GAP.y);
  const edges: string[] = [];
  const placed = nodes.map((node): Placed => {
    const upstream = node.upstream.map((id) => cells.get(id)!);
    const column = Math.max(-1, ...upstream.map((each) => each.column)) + 1;
    const ways = upstream.map((start) => {
      const way = [start];
      for (let passed = start.column + 1; passed < column; passed++) way.push(take(passed, way.at(-1)!.row));
      return way;
    });
    const cell = take(
      column,
      ways.length > 0 ? Math.min(...ways.map((way) => way.at(-1)!.row)) : Math.max(0, ...filled),
    );
    cells.set(node.id, cell);
    for (const way of ways) {
      const steps = [...way, cell].slice(1).map((to, i) => {
        const [x, from, y] = [
          xOf(to.column),
          yOf(way[i]!.row) + BOX.height / 2,
          yOf(to.row) + BOX.height / 2,
        ];
        return `H${x - GAP.x} C${x - GAP.x / 2},${from} ${x - GAP.x / 2},${y} ${x},${y}`;
      });
      edges.push(
        `M${xOf(way[0]!.column) + BOX.width},${yOf(way[0]!.row) + BOX.height / 2} ${steps.join(' ')}`,
      );
    }
    return { ...node, x: xOf(column), y: yOf(cell.row) };
  });
  return {
    nodes: placed,
    edges,
    width: xOf(filled.length) - GAP.x,
    height: yOf(Math.max(0, ...filled)) - GAP.y,
  };
}

/** Returns the node `id` with all the nodes upstream and downstream of it. */
export function relativesOf(nodes: LineageNode[], id: string): LineageNode[] {
  const [before, after] = [new Set([id]), new Set([id])];
  for (const node of nodes.toReversed())
    if (before.has(node.id)) node.upstream.forEach((each) => before.add(each));
  for (const node of nodes) if (node.upstream.some((each) => after.has(each))) after.add(node.id);
  const isKept = (each: string): boolean => before.has(each) || after.has(each);
  return nodes
    .filter((node) => isKept(node.id))
    .map((node) => ({ ...node, upstream: node.upstream.filter(isKept) }));
}
