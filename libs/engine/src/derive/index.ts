export { designDerived, type Design, type Sketch } from './design.ts';
export { refreshDerived, type RefreshOptions, type RefreshReceipt } from './refresh.ts';
export type { Offer, Verdict } from './rewrite.ts';
