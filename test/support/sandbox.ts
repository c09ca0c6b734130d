import { readdirSync, readFileSync } from 'node:fs';
import { MiB } from '../../src/core/limits.ts';

export const sandboxSettings = ({ bounds = {}, ...settings } = {}) => ({
  isolated: true,
  toolchains: [],
  hidden: [],
  ...settings,
  bounds: { memoryBytes: 4096 * MiB, processes: 1024, diskBytes: 4096 * MiB, outputBytes: 256 * MiB, ...bounds },
});

/** A `sleep` that lasts a few minutes, and can be told from every other on the machine. */
export function markedSleep() {
  const seconds = `300.${String(Math.random()).slice(2, 14)}`;
  const isIt = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8') === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  };
  return { command: `sleep ${seconds}`, running: () => readdirSync('/proc').filter(isIt) };
}
