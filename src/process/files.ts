import { run } from './run.ts';

/** Removes what an untrusted process may have left: very deep folders, and folders that it made read-only. */
export const removeTree = (...paths: string[]): Promise<void> => removeAll(paths, false);

/** The same, when nobody is waiting for it. */
export const removeTreeAtLeisure = (...paths: string[]): Promise<void> => removeAll(paths, true);

async function removeAll(paths: string[], background: boolean): Promise<void> {
  const remove = 'rm -rf -- "$@" 2>/dev/null || { chmod -R u+rwX -- "$@" 2>/dev/null; rm -rf -- "$@"; }';
  const { exitCode, stderr } = await run('sh', ['-c', remove, 'sh', ...paths], { background });
  if (exitCode !== 0) throw new Error(`Could not remove ${paths.join(', ')}: ${stderr.trim()}`);
}

/** Copies the contents of `from` into `to`, with owners, modes, times and links as they are. */
export async function copyTree(from: string, to: string, signal?: AbortSignal): Promise<void> {
  const { exitCode, stderr } = await run('cp', ['-a', '--reflink=auto', '--no-clobber', '-T', from, to], { signal });
  if (exitCode !== 0) throw new Error(`Could not copy ${from}: ${stderr.trim()}`);
}

export const diskUsage = async (path: string): Promise<number> =>
  Number.parseInt((await run('du', ['-sk', path])).stdout.toString(), 10) * 1024;
