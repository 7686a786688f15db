import { slugSchema } from '@laketender/contracts/text';

export function problemWithNewName(name: string, others: { name: string }[]): string | undefined {
  if (others.some((other) => other.name === name)) return `The name ${name} is taken.`;
  const issue = slugSchema.safeParse(name).error?.issues[0];
  return issue && `The name ${issue.message}.`;
}

/**
 * Returns the name, or throws if it is invalid or taken. A `PUT` to a name that is taken would silently
 * replace the existing resource.
 */
export function newName(name: string, others: { name: string }[]): string {
  const problem = problemWithNewName(name, others);
  if (problem) throw new Error(problem);
  return name;
}
