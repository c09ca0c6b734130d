import { readdirSync, readFileSync } from 'node:fs';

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
