export { designDerived } from './design.ts';
export { refreshDerived } from './refresh.ts';
