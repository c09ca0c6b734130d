import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { connect, type Server, type Socket } from 'node:net';
import { basename, dirname } from 'node:path';

/** A socket's path may be only 107 bytes long, and a data directory's can be longer. This gives it a short one. */
function shorten(socket: string) {
  const folder = openSync(dirname(socket), 'r');
  return { path: `/proc/self/fd/${folder}/${basename(socket)}`, release: () => closeSync(folder) };
}

export async function listenOn(server: Server, socket: string): Promise<void> {
  const { path, release } = shorten(socket);
  // The server unlinks its socket by this path, so the path must mean the same until then.
  await once(server.once('close', release).listen(path), 'listening');
}

export function connectTo(socket: string): Socket {
  const { path, release } = shorten(socket);
  return connect({ path, allowHalfOpen: true }).once('close', release);
}

export async function isListening(socket: string): Promise<boolean> {
  const client = connectTo(socket);
  try {
    await once(client, 'connect');
    return true;
  } catch (error) {
    return !['ECONNREFUSED', 'ENOENT'].includes((error as NodeJS.ErrnoException).code ?? '');
  } finally {
    client.destroy();
  }
}
