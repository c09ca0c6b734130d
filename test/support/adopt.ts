import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, expect } from 'vitest';
import { parseDocument } from 'yaml';
import { bin } from './cli.ts';
import { localProject } from './local-project.ts';

const dataDir = mkdtempSync(join(tmpdir(), 'countersign-toolchains-'));
afterAll(async () => {
  await execa('chmod', ['-R', 'u+w', dataDir]);
  rmSync(dataDir, { recursive: true });
});

/** Only package managers reach out, through the product's own proxy, so these runs have no loopback guard. */
const { PATH, NODE_EXTRA_CA_CERTS, SSL_CERT_FILE } = process.env;
const env = { PATH, NODE_EXTRA_CA_CERTS, SSL_CERT_FILE, COUNTERSIGN_DATA_DIR: dataDir };

/** The command line in a `localProject`. A test file's runs share one cache. */
export const withRegistries = ({ root, home }, args, settings = {}) =>
  execa(process.execPath, [bin, ...args], {
    cwd: root,
    env: { ...env, HOME: home, ...settings },
    extendEnv: false,
    reject: false,
    all: true,
  });

/** A project of `files` after `init --run`, with real toolchains and registries. `run` has a script as its agent. */
export async function adopt(files, flags = []) {
  const project = localProject(files);
  const countersign = (...args) => withRegistries(project, args);

  // Behind a package cache, a registry has a private address. `init` says which, as it would to a person.
  let ran;
  for (let tries = 0; tries < 4 && ran?.exitCode !== 0; tries++) {
    ran = await countersign('init', '--run', '--approvers', 'me', ...flags);
    const addresses = /COUNTERSIGN_PRIVATE_ADDRESSES=(\S+)/.exec(ran.stderr)?.[1];
    if (!addresses) break;
    env.COUNTERSIGN_PRIVATE_ADDRESSES = [env.COUNTERSIGN_PRIVATE_ADDRESSES, addresses].filter(Boolean).join();
  }
  expect(ran.stdout, ran.all).toContain('The policy passes.');

  const path = '.github/countersign.yml';
  const policy = parseDocument(readFileSync(join(project.root, path), 'utf8'));
  const { verify, packages } = policy.toJS().profiles.fix;
  async function run(script) {
    policy.setIn(['profiles', 'fix'], { agent: 'command', run: script, verify, packages, budget: { repairs: 0 } });
    project.write(path, String(policy));
    const { stdout, all } = await countersign('run', 'fix', 'Do the task', '--json');
    expect(stdout, all).toMatch(/^\{/);
    return JSON.parse(stdout);
  }
  return { ...project, run, policy };
}
