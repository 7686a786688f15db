import { LaketenderError } from '@laketender/common/errors';
import type { SchemaElement } from '@laketender/table-format/parquet/thrift';
import { Repetition, type Leaf } from './parquet-schema.ts';

/** A leaf column as a file has it, which can differ from what Hudi needs of a base file. */
export interface StoredLeaf {
  /** The position of the top-level column that the leaf belongs to. */
  column: number;
  physicalType: number;
  /** The length of a fixed-length value. */
  width: number | undefined;
  repetitions: number[];
}

/** Stands for a definition level that the schema does not allow. */
export const ILLEGAL_LEVEL = 255;

export function storedLeavesOf([root, ...elements]: SchemaElement[]): StoredLeaf[] {
  const remaining = elements.values();
  const next = (column: number, outer: number[]): StoredLeaf[] => {
    const { physicalType, width, repetition, children } = remaining.next().value!;
    const repetitions = [...outer, repetition];
    if (physicalType !== undefined) return [{ column, physicalType, width, repetitions }];
    return Array.from({ length: children }).flatMap(() => next(column, repetitions));
  };
  return Array.from({ length: root?.children ?? 0 }).flatMap((_, column) => next(column, []));
}

/**
 * Maps a stored leaf's definition levels to those of `leaf`. A writer makes a node optional or required as it
 * sees fit, and Hudi needs what the Avro schema says. Returns null if the two are nested differently.
 */
export function definitionMap(leaf: Leaf, stored: number[]): Uint8Array | null {
  const isRepeated = (repetition: number | undefined): boolean => repetition === Repetition.repeated;
  if (stored.length !== leaf.repetitions.length) return null;
  if (stored.some((each, i) => isRepeated(each) !== isRepeated(leaf.repetitions[i]))) return null;
  const map = [0];
  let level = 0;
  leaf.repetitions.forEach((wanted, depth) => {
    if (wanted !== Repetition.required) level++;
    if (stored[depth] === Repetition.required) map.pop();
    else if (wanted === Repetition.required) map[map.length - 1] = ILLEGAL_LEVEL;
    map.push(level);
  });
  return Uint8Array.from(map);
}

export function refuseNull({ path }: Leaf): never {
  throw new LaketenderError(`A row has a null in ${path.join('.')}, where the schema allows none.`);
}
