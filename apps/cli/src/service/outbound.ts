import { messageOf, OutboundHosts } from '@laketender/table-format';
import { SettingError } from './environment.ts';

export function outboundHosts(): OutboundHosts {
  const entries = process.env.LAKETENDER_OUTBOUND_HOSTS?.split(',').map((entry) => entry.trim());
  try {
    return new OutboundHosts(entries?.filter(Boolean));
  } catch (cause) {
    throw new SettingError(`LAKETENDER_OUTBOUND_HOSTS: ${messageOf(cause)}`, { cause });
  }
}
