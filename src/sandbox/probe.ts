import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { removeTree } from '../process/files.ts';
import { writableFolder } from './owner.ts';
import { type Mount, type SandboxSettings, SandboxUnavailable } from './request.ts';
import { runSandboxed } from './run.ts';

async function attempt(settings: SandboxSettings, script: string, mounts: Mount[]) {
  try {
    return await runSandboxed(settings, { command: ['sh', '-c', script], cwd: '/', env: {}, mounts });
  } catch (error) {
    if (error instanceof SandboxUnavailable) return error;
    throw error;
  }
}

/** Starts an empty sandbox. Returns why it cannot start, with the remedy, or undefined if it can. */
export async function probeSandbox(settings: SandboxSettings): Promise<SandboxUnavailable | undefined> {
  const result = await attempt(settings, 'true', []);
  return result instanceof SandboxUnavailable ? result : undefined;
}

/** Whether overlays work on the file system of `folder`. They need bubblewrap 0.10 and Linux 5.11. */
export async function hasOverlays(settings: SandboxSettings, folder: string): Promise<boolean> {
  if (!settings.isolated) return false;
  const root = await writableFolder(await mkdtemp(join(folder, 'probe-')));
  try {
    const make = (name: string) => writableFolder(join(root, name));
    const [source, lower, work] = await Promise.all([make('upper'), make('lower'), make('work')]);
    await make('lower/folder');
    // Replacing a lower folder needs extended attributes, which some file systems refuse.
    const result = await attempt(settings, 'rmdir /probe/folder && mkdir /probe/folder', [
      { kind: 'overlay', source, lower, work, target: '/probe' },
    ]);
    return !(result instanceof SandboxUnavailable) && result.exitCode === 0;
  } finally {
    await removeTree(root);
  }
}
