import { expect, it } from 'vitest';
import { parseSchema } from '../src/avro/table-schema.ts';

it('refuses a recursive schema instead of following it', () => {
  const schema = { type: 'record', name: 'Node', fields: [{ name: 'next', type: ['null', 'Node'] }] };
  expect(() => parseSchema(JSON.stringify(schema), 'file')).toThrow('over 64 levels');
});

it('refuses a schema that is a union around a record', () => {
  const record = { type: 'record', name: 'row', fields: [{ name: 'id', type: 'string' }] };
  expect(() => parseSchema(JSON.stringify(['null', record]), 'a.commit')).toThrow('it is not a record');
});
