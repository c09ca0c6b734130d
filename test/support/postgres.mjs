import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Starts a PostgreSQL of its own on loopback, from Debian's package. */
export async function startPostgres() {
  const versions = readdirSync('/usr/lib/postgresql').toSorted((a, b) => b - a);
  const dir = mkdtempSync(join(tmpdir(), 'countersign-postgres-'));
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
  if (user.uid) chownSync(dir, user.uid, user.gid);
  const tool = (name, ...args) =>
    execFileSync(`/usr/lib/postgresql/${versions[0]}/bin/${name}`, ['-D', dir, ...args], {
      ...user,
      cwd: dir,
      stdio: 'pipe',
      env: { LC_ALL: 'C' },
    });
  const port = await freePort();
  tool('initdb', '-U', 'countersign', '-A', 'trust', '-E', 'UTF8', '--no-sync');
  const start = () =>
    tool('pg_ctl', '-w', '-l', join(dir, 'log'), '-o', `-p ${port} -h 127.0.0.1 -k '' -N 300`, 'start');
  const crash = () => tool('pg_ctl', '-w', '-m', 'immediate', 'stop');
  start();
  return {
    url: `postgres://countersign@127.0.0.1:${port}`,
    start,
    crash,
    remove() {
      crash();
      rmSync(dir, { recursive: true });
    },
  };
}

export async function newDatabase(server) {
  const name = `test_${randomBytes(8).toString('hex')}`;
  const client = new pg.Client(`${server}/postgres`);
  await client.connect();
  await client.query(`create database ${name}`).finally(() => client.end());
  return `${server}/${name}`;
}

/** Vitest's global set-up. */
export async function setup(project) {
  const server = await startPostgres();
  project.provide('postgresUrl', server.url);
  return server.remove;
}
