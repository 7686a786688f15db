import { BadRequestException } from '@nestjs/common';
import type { FastifyInstance } from 'fastify';

const MAX_DEPTH = 64;

/**
 * Refuses deeply nested request bodies, which would overflow the stack of any code that walks them
 * recursively.
 */
export function limitBodyDepthOf(fastify: FastifyInstance): void {
  fastify.addHook('preValidation', ({ body }, _reply, done) => {
    const tooDeep = isDeeperThan(MAX_DEPTH, body);
    done(
      tooDeep
        ? new BadRequestException(`A request body may be nested at most ${MAX_DEPTH} deep.`)
        : undefined,
    );
  });
}

function isDeeperThan(depth: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return false;
  return depth === 0 || Object.values(value).some((each) => isDeeperThan(depth - 1, each));
}
