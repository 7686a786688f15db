import { declarationOf, type Service, type SettingsOf } from '@laketender/contracts/services/declarations';
import type { Flag, Setting, ValueType } from '@laketender/contracts/services/setting';
import { Argument, Option, type Command } from 'commander';
import { parseSize } from '../server/flags.ts';
import { atLeast, parseColumns, parseDays, parseInstant, repeated } from './value-parsers.ts';

/**
 * Adds the flags and arguments of a service's declared settings to a command. Returns a function that reads
 * the settings once the command has been parsed, and ends a call that breaks one of their rules.
 */
export function addSettingFlags<S extends Service>(command: Command, service: S): () => SettingsOf<S> {
  const { settings, rules = [] } = declarationOf(service);
  const readers = Object.entries(settings).flatMap(([name, setting]) =>
    setting.flag ? { name, read: addFlag(command, setting, setting.flag) } : [],
  );
  return () => {
    const values = Object.fromEntries(readers.map(({ name, read }) => [name, read()]));
    for (const rule of rules)
      if (rule.flagError && !rule.isMet(values)) command.error(`error: ${rule.flagError}`);
    return values as SettingsOf<S>;
  };
}

/** Returns a function that reads the flag's parsed value. */
function addFlag(command: Command, setting: Setting, flag: Flag): () => unknown {
  const type = flag.accepts ?? setting;
  if (!flag.usage.startsWith('--')) {
    const position = command.registeredArguments.length;
    command.addArgument(accepting(new Argument(flag.usage, flag.help), type));
    return () => command.processedArgs[position] as unknown;
  }
  const option = accepting(new Option(flag.usage, flag.help), type)
    .default(flag.default)
    .conflicts([...(flag.conflicts ?? [])])
    .makeOptionMandatory(setting.required === true);
  command.addOption(option);
  return () => command.getOptionValue(option.attributeName()) as unknown;
}

interface Parsed {
  choices(values: readonly string[]): this;
  argParser<T>(parse: (text: string, earlier: T) => T): this;
}

function accepting<T extends Parsed>(flag: T, type: ValueType): T {
  switch (type.kind) {
    case 'choice':
      return flag.choices(Object.keys(type.options));
    case 'count':
      return flag.argParser(atLeast(type.min));
    case 'amount':
      return flag.argParser(atLeast(0));
    case 'days':
      return flag.argParser(parseDays);
    case 'size':
      return flag.argParser(parseSize);
    case 'instant':
    case 'savepoint':
      return flag.argParser(parseInstant);
    case 'columns':
      return flag.argParser(parseColumns);
    case 'partitions':
      return flag.argParser(repeated);
    case 'text':
    case 'switch':
      return flag;
  }
}
