import { readdirSync } from 'node:fs';
import { Command, Help, type Option } from 'commander';
import { code, GENERATED, tableOf } from './markdown.ts';

const COMMANDS = new URL('../../apps/cli/src/commands/', import.meta.url);
/** A flag that this many commands have, with the same meaning, is described once. */
const MIN_SHARING_COMMANDS = 4;
const help = new Help();

/** The blocks of docs/reference/commands.md. */
export async function commandsPage(): Promise<string[]> {
  const commands = await allCommands();
  const rows = commands.flatMap(({ options }) => options.map(rowOf));
  const isShared = (row: string[]): boolean =>
    rows.filter((other) => other.join() === row.join()).length >= MIN_SHARING_COMMANDS;
  const shared = new Map(rows.filter(isShared).map((row) => [row.join(), row]));
  return [
    GENERATED,
    '# Commands and flags',
    '`laketender COMMAND --help` prints the same. [The command line](command-line.md) explains paths, output and exit statuses.',
    ...commands.flatMap((command) => sectionOf(command, isShared)),
    '## Shared flags',
    tableOf(['Flag', 'Description'], [...shared.values()]),
  ];
}

async function allCommands(): Promise<Command[]> {
  const program = new Command('laketender');
  for (const file of readdirSync(COMMANDS).sort()) {
    const exported: Record<string, (program: Command) => void> = await import(new URL(file, COMMANDS).href);
    for (const [name, register] of Object.entries(exported))
      if (name.startsWith('register')) register(program);
  }
  return program.commands.flatMap((command) => (command.commands.length > 0 ? command.commands : command));
}

function sectionOf(command: Command, isShared: (row: string[]) => boolean): string[] {
  const usage = help.commandUsage(command);
  const own = [
    ...command.registeredArguments.map((each) => [
      code(each.name()),
      sentence(help.argumentDescription(each)),
    ]),
    ...command.options.map(rowOf).filter((row) => !isShared(row)),
  ];
  const shared = command.options.filter((option) => isShared(rowOf(option))).map(({ long }) => code(long!));
  return [
    `## ${code(usage.replace(/^laketender | \[options].*/g, ''))}`,
    `${code(usage)}: ${command.description()}.`,
    tableOf(['Argument or flag', 'Description'], own),
    shared.length > 0 ? `It also takes the [shared flags](#shared-flags) ${shared.join(', ')}.` : '',
  ];
}

function rowOf(option: Option): string[] {
  return [code(option.flags), sentence(help.optionDescription(option))];
}

function sentence(text: string): string {
  return text.replace(/^[a-z]/, (letter) => letter.toUpperCase());
}
