import { lchown, mkdir } from 'node:fs/promises';
import { run } from '../process/run.ts';

/**
 * Whom a sandbox runs as when the App is root; otherwise it is the App's own user. A user namespace alone would leave
 * it the host's root. Debian reserves this id and gives it to no account.
 */
export const sandboxOwner = process.getuid?.() === 0 ? { uid: 65_123, gid: 65_123 } : undefined;

/** Lets a sandbox write to what the host put at `path`. Links are not followed. */
export async function handOver(path: string, signal?: AbortSignal): Promise<void> {
  if (!sandboxOwner) return;
  const { exitCode, stderr } = await run('chown', ['-RhP', `${sandboxOwner.uid}:${sandboxOwner.gid}`, path], {
    signal,
  });
  if (exitCode !== 0) throw new Error(`Could not hand ${path} to the sandbox's user: ${stderr.trim()}`);
}

/** Makes an empty folder that a sandbox can write to, with no process started. */
export async function writableFolder(path: string): Promise<string> {
  await mkdir(path, { recursive: true });
  if (sandboxOwner) await lchown(path, sandboxOwner.uid, sandboxOwner.gid);
  return path;
}
