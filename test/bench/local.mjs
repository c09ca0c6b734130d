import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { removeTree } from '../../dist/process/files.js';

const bin = new URL('../../dist/cli/main.js', import.meta.url).pathname;

/** Commits `files` and a policy. Returns the function that gives the result of `countersign run` for a profile there. */
export async function localProject(onEnd, policy, files = {}) {
  const home = mkdtempSync(join(tmpdir(), 'countersign-bench-'));
  onEnd(() => removeTree(home));
  const cwd = join(home, 'project');
  const all = { ...files, '.github/countersign.yml': JSON.stringify({ version: 1, ...policy }) };
  for (const [path, content] of Object.entries(all)) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), content);
  }
  const { PATH, NODE_EXTRA_CA_CERTS, SSL_CERT_FILE } = process.env;
  const env = { PATH, NODE_EXTRA_CA_CERTS, SSL_CERT_FILE, HOME: home, COUNTERSIGN_DATA_DIR: join(home, 'data') };
  const inProject = execa({ cwd, env, extendEnv: false });
  const commit = 'git init -qb main; git add -A; git -c user.name=bench -c user.email=bench@example.com commit -qm Add';
  await inProject('sh', ['-ec', commit]);
  return async (profile, settings = {}) => {
    const args = [bin, 'run', profile, 'Do it', '--json'];
    return JSON.parse((await inProject(process.execPath, args, { env: { ...env, ...settings } })).stdout);
  };
}
