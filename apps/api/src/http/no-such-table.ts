import { NotFoundException } from '@nestjs/common';

export function noSuchTable(id: string): NotFoundException {
  return new NotFoundException(`No table has the id ${id}.`);
}
