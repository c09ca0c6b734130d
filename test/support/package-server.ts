import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { execa } from 'execa';
import { onTestFinished } from 'vitest';
import { scratch } from './scratch.ts';

/** Serves `files` by path until the test ends. It is on 127.0.0.2, since a sandbox takes 127.0.0.1 for itself. */
export async function packageServer(files = {}) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.url);
    const body = files[request.url];
    response.writeHead(body ? 200 : 404, {
      'content-type': request.url.endsWith('/') ? 'text/html' : 'application/json',
    });
    response.end(body ?? '{}');
  });
  await once(server.listen(0, '127.0.0.2'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const host = `127.0.0.2:${server.address().port}`;
  return { host, url: `http://${host}`, requests, files };
}

/** An npm registry that holds each of `specs`: an installed package's folder, or a name and version to fetch. */
export async function npmRegistry(...specs) {
  const server = await packageServer();
  const cwd = scratch();
  for (const spec of specs) {
    const packed = await execa('npm', ['pack', '--ignore-scripts', '--prefer-offline', '--silent', spec], { cwd });
    const file = packed.stdout.trim();
    const bytes = readFileSync(join(cwd, file));
    const manifest = JSON.parse((await execa('tar', ['-xOf', file, 'package/package.json'], { cwd })).stdout);
    const { name, version } = manifest;
    const path = `/${name}/-/${file}`;
    const dist = {
      tarball: server.url + path,
      integrity: `sha512-${createHash('sha512').update(bytes).digest('base64')}`,
    };
    server.files[path] = bytes;
    server.files[`/${name}`] = JSON.stringify({
      name,
      'dist-tags': { latest: version },
      versions: { [version]: { ...manifest, dist } },
    });
  }
  return server;
}
