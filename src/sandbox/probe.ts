import { chmod, mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { removeTree } from '../process/files.ts';
import { watchOpens } from './opens.ts';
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

/**
 * Whether overlays work on the file system of `folder`, and the host sees which files are opened through one. They need
 * bubblewrap 0.10 and Linux 6.5.
 */
export async function hasOverlays(settings: SandboxSettings, folder: string): Promise<boolean> {
  if (!settings.isolated) return false;
  const root = await writableFolder(await mkdtemp(join(folder, 'probe-')));
  try {
    const make = (name: string) => writableFolder(join(root, name));
    const [source, lower, work] = await Promise.all([make('upper'), make('lower'), make('work')]);
    await make('lower/folder');
    await writeFile(join(source, 'file'), '');
    await chmod(join(source, 'file'), 0o644);
    // Replacing a lower folder needs extended attributes, which some file systems refuse.
    const { result, opened } = await watchOpens([Buffer.from(join(source, 'file'))], () =>
      attempt(settings, 'true </probe/file; rmdir /probe/folder && mkdir /probe/folder', [
        { kind: 'overlay', source, lower, work, target: '/probe' },
      ]),
    );
    const hidesOpens = Array.isArray(opened) && !opened[0];
    return !(result instanceof SandboxUnavailable) && result.exitCode === 0 && !hidesOpens;
  } finally {
    await removeTree(root);
  }
}
