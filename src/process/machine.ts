import { readFileSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import { join } from 'node:path';

/** The memory that this process and its children may use, in bytes. */
export const usableMemory = (): number => Math.min(totalmem(), process.constrainedMemory() || Infinity);

function textOf(path: string): string {
  try {
    return readFileSync(path, 'utf8').trim();
  } catch {
    return '';
  }
}

/** The cores that they may use. Node 20 knows the processor's affinity, but not the quota of a cgroup or of its parents. */
export function usableCores(read = textOf, cores = availableParallelism()): number {
  const names = (/^0::(.*)/m.exec(read('/proc/self/cgroup'))?.[1] ?? '').split('/');
  const limits = [
    ...names.map((_, depth) => read(join('/sys/fs/cgroup', ...names.slice(0, depth + 1), 'cpu.max')).split(' ')),
    ['quota', 'period'].map((name) => read(`/sys/fs/cgroup/cpu/cpu.cfs_${name}_us`)),
  ];
  // No limit is written `max` or -1.
  const shares = limits.map(([quota, period]) => Number(quota) / Number(period)).filter((share) => share > 0);
  return Math.max(1, Math.floor(Math.min(cores, ...shares)));
}
