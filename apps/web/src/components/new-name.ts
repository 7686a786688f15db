import { slugSchema } from '@laketender/contracts';

export function problemWithNewName(name: string, others: { name: string }[]): string | undefined {
  if (others.some((other) => other.name === name)) return `The name ${name} is taken.`;
  const issue = slugSchema.safeParse(name).error?.issues[0];
  return issue && `The name ${issue.message}.`;
}

/** Throws if the name will not do, since `PUT` would replace what has it without a word. */
export function newName(name: string, others: { name: string }[]): string {
  const problem = problemWithNewName(name, others);
  if (problem) throw new Error(problem);
  return name;
}
