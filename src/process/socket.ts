import { once } from 'node:events';
import { open } from 'node:fs/promises';
import { connect, type Server } from 'node:net';
import { basename, dirname } from 'node:path';

/** A socket's path may be only 107 bytes long, and a data directory's can be longer. This gives it a short one. */
async function shorten(socket: string) {
  const folder = await open(dirname(socket), 'r');
  return { path: `/proc/self/fd/${folder.fd}/${basename(socket)}`, release: () => void folder.close() };
}

export async function listenOn(server: Server, socket: string): Promise<void> {
  const { path, release } = await shorten(socket);
  // The server unlinks its socket by this path, so the path must mean the same until then.
  await once(server.once('close', release).listen(path), 'listening');
}

export async function isListening(socket: string): Promise<boolean> {
  const { path, release } = await shorten(socket);
  const client = connect(path);
  try {
    await once(client, 'connect');
    return true;
  } catch (error) {
    return !['ECONNREFUSED', 'ENOENT'].includes((error as NodeJS.ErrnoException).code ?? '');
  } finally {
    client.destroy();
    release();
  }
}
