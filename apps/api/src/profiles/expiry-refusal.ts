import type { Caller } from '@laketender/contracts/tokens';
import { ForbiddenException } from '@nestjs/common';

export function expiryRefusal({ role }: Caller, of = ''): ForbiddenException {
  return new ForbiddenException(
    `This would set or tighten the expiry${of}, which drops whole partitions. That needs the role admin, and the token's role is ${role}.`,
  );
}
