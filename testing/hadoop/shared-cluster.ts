import { startHadoop } from './hadoop.ts';

/** A cluster takes as long to start as its tests to run, so the files of a suite share one. */
export default async function setUp(project) {
  const { address, stop } = await startHadoop();
  project.provide('hadoop', address);
  return stop;
}
