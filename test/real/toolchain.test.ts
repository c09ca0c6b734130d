import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execaSync } from 'execa';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { listCached } from '../../src/runner/setup/cache.ts';
import { countersign } from '../support/cli.ts';
import { channelWith } from '../support/conda-channel.ts';
import { localProject } from '../support/local-project.ts';
import { project, script } from '../support/runner.ts';
import { scratch } from '../support/scratch.ts';

const using = (toolchain) => ({
  toolchain,
  setup: { run: 'greeter > ~/seen' },
  checks: { unit: 'greeter; ! touch /opt/toolchain/x 2>/dev/null' },
  profiles: { fix: script('cat ~/seen; greeter | tee a.txt') },
});

test('each list is installed once, and is there read-only for setup, the agent and the checks', async () => {
  const channel = await channelWith('1.0', '2.0');
  const { attempt, dataDir } = project({}, { toolchainChannel: `${channel.url}/own` });
  const saw = (version) => ({
    outcome: 'verified',
    toolchain: [`greeter=${version}=0`],
    lastMessage: `hello ${version}\nhello ${version}`,
    checks: [{ output: `hello ${version}` }],
  });
  expect(await attempt(using(['greeter=1']))).toMatchObject(saw('1.0'));
  expect(await attempt(using(['greeter']))).toMatchObject(saw('2.0'));
  channel.requests.length = 0;
  expect(await attempt(using(['greeter=1']))).toMatchObject({ ...saw('1.0'), setup: 'cached' });
  expect(channel.requests).toEqual([]);

  const cache = (...args) => countersign(['cache', ...args], { env: { COUNTERSIGN_DATA_DIR: dataDir } });
  expect((await cache('list')).stdout).toMatch(/^setup +project .*^toolchain +greeter=1 /ms);
  expect(await cache('clear', 'other')).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('cache list') });
  expect((await cache('clear', 'project')).stdout).toMatch(/Removed \d+ entries/);
  expect((await listCached(dataDir)).map(({ about }) => about.kind)).toEqual(['toolchain', 'toolchain']);
  await cache('clear');
  expect(await listCached(dataDir)).toEqual([]);
});

test('no agent starts without its toolchain, and the failure says why', async () => {
  const channel = await channelWith('1.0');
  const { attempt, settings } = project({}, { toolchainChannel: `${channel.url}/own` });
  const causeOf = async (toolchain) => {
    const { outcome, phases, failure } = await attempt({ toolchain, profiles: { fix: script('touch b') } });
    expect([outcome, phases.includes('work')]).toEqual(['setup-failed', false]);
    return failure.cause;
  };
  expect(await causeOf(['greeter=3'])).toBe("The toolchain's channel has no greeter=3.");
  expect(await causeOf(['greeter', 'nosuch'])).toBe("The toolchain's channel has no nosuch.");
  settings.toolchainChannel = null;
  expect(await causeOf(['greeter'])).toContain('turned toolchains off');

  settings.toolchainChannel = channel.url;
  const programs = scratch();
  execaSync('sh', ['-ec', `for p in git sh nice setpriv rm chmod; do ln -s $(command -v $p) ${programs}; done`]);
  vi.stubEnv('PATH', programs);
  onTestFinished(() => vi.unstubAllEnvs());
  expect(await causeOf(['greeter'])).toContain('needs micromamba');
});

test('`init --run` loosens a version that the channel lacks, one place at a time', async () => {
  const channel = await channelWith('1.0', '2.0');
  const path = '.github/countersign.yml';
  const { root, run } = localProject({ [path]: stringify({ version: 1, ...using(['greeter=1.4.2']) }) });
  const env = { COUNTERSIGN_TOOLCHAIN_CHANNEL: `${channel.url}/own` };
  const { stdout, stderr } = await run(['init', '--run'], { env });
  expect(stdout, stderr).toMatch(/no greeter=1\.4\.2: using greeter=1\.4\.\n.*no greeter=1\.4: using greeter=1\.\n/);
  expect(stdout).toContain('The policy passes.');
  expect(parse(readFileSync(join(root, path), 'utf8')).toolchain).toEqual(['greeter=1']);
});
