export * from './expire-partitions.ts';
