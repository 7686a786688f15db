import { problemSchema } from '@laketender/contracts/problem';
import { tableNameSchema } from '@laketender/contracts/tables';
import { slugSchema } from '@laketender/contracts/text';
import { relationNameSchema } from '@laketender/contracts/views';
import { applyDecorators, HttpCode, NotFoundException, Param } from '@nestjs/common';
import { ApiOperation, ApiResponse, type SchemaObject } from '@nestjs/swagger';
import { z } from 'zod';

const PROBLEM = z.toJSONSchema(z.object(problemSchema.shape), { target: 'openapi-3.0' }) as SchemaObject;

/** Sets a route's status, and describes the route and its response in the OpenAPI document. */
export function Answers(status: number, schema: z.ZodType | undefined, summary: string): MethodDecorator {
  return applyDecorators(
    HttpCode(status),
    ApiOperation({ summary }),
    ApiResponse({ status, description: 'Success', standardSchema: schema }),
    ApiResponse({
      status: 'default',
      description: 'A problem document (RFC 9457)',
      content: { 'application/problem+json': { schema: PROBLEM } },
    }),
  );
}

/** The `:id` of a route. A value that is not a UUID gets a 404, since it must not reach a uuid column. */
export function Id(): ParameterDecorator {
  return Param('id', {
    transform: (id: string) => {
      if (!z.uuid().safeParse(id).success)
        throw new NotFoundException(`Nothing has the id ${id}. Ids are UUIDs.`);
      return id;
    },
  });
}

/** The `:id` of a route whose resource can also be addressed by its table's name. */
export function IdOrName(): ParameterDecorator {
  return Param('id', { schema: tableNameSchema });
}

/** The `:name` of a view or a snapshot. */
export function RelationName(): ParameterDecorator {
  return Param('name', { schema: relationNameSchema });
}

/** The `:name` of a route. */
export function Name(): ParameterDecorator {
  return Param('name', { schema: slugSchema });
}
