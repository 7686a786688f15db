import { Inject, Injectable, UnauthorizedException } from '@nestjs/common';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { TooManyRequestsException } from '../http/too-many-requests.ts';
import { OPTIONS, type ApiOptions } from '../options.ts';
import type { Identification } from './access.ts';

const MAX_PROVEN_PAIRS = 10_000;

@Injectable()
export class RateLimits {
  private readonly token: Limit;
  private readonly anonymous: Limit;
  private readonly failures: Limit;
  /**
   * The pairs of address and token hash that have authenticated. They skip the limit on failures, so that one
   * client with a stale token cannot lock out others at the same address.
   */
  private readonly proven = new Set<string>();

  constructor(@Inject(OPTIONS) { security: { rates } }: ApiOptions) {
    this.token = new Limit(rates.token, 'requests a minute for a token (LAKETENDER_RATE_LIMIT)');
    this.anonymous = new Limit(
      rates.anonymous,
      'requests a minute without a token (LAKETENDER_ANONYMOUS_RATE_LIMIT)',
    );
    this.failures = new Limit(
      rates.failures,
      'failed authentications a minute (LAKETENDER_FAILED_AUTH_LIMIT)',
    );
  }

  admitAnonymous(address: string): Promise<void> {
    return this.anonymous.spend(address);
  }

  /**
   * Identifies a token within the rate limits. An address that has failed too often is not told whether a new
   * token is valid.
   */
  async attemptToken(
    address: string,
    hash: string,
    identify: () => Promise<Identification>,
  ): Promise<Identification> {
    const pair = `${address} ${hash}`;
    if (!this.proven.has(pair)) await this.failures.check(address);
    const identification = await identify();
    if ('identity' in identification) {
      if (this.proven.size >= MAX_PROVEN_PAIRS) this.proven.clear();
      this.proven.add(pair);
      await this.token.spend(hash);
    } else {
      this.proven.delete(pair);
      await this.failures.spend(address);
    }
    return identification;
  }

  async attemptSignIn<T>(address: string, signIn: () => Promise<T>): Promise<T> {
    await this.failures.check(address);
    try {
      return await signIn();
    } catch (error) {
      if (error instanceof UnauthorizedException) await this.failures.spend(address);
      throw error;
    }
  }
}

class Limit {
  private readonly counts: RateLimiterMemory;

  constructor(
    private readonly max: number,
    private readonly what: string,
  ) {
    this.counts = new RateLimiterMemory({ points: max, duration: 60 });
  }

  async spend(key: string): Promise<void> {
    if (this.max === 0) return;
    const { consumedPoints, msBeforeNext } = await this.counts.penalty(key);
    if (consumedPoints > this.max) throw this.refusal(msBeforeNext);
  }

  async check(key: string): Promise<void> {
    const spent = await this.counts.get(key);
    if (spent && spent.consumedPoints >= this.max) throw this.refusal(spent.msBeforeNext);
  }

  private refusal(waitMs: number): TooManyRequestsException {
    return new TooManyRequestsException(
      `The limit is ${this.max} ${this.what}.`,
      Math.max(1, Math.ceil(waitMs / 1000)),
    );
  }
}
