import { once } from 'node:events';
import { readdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { entryOf, installFolder } from '../../src/agents/install.ts';
import { agents } from '../../src/agents/table.ts';
import { MiB } from '../../src/formats/limits.ts';
import { setOutbound } from '../../src/process/outbound/route.ts';
import { listCached } from '../../src/runner/setup/cache.ts';
import { provideAgents } from '../support/agent-clis.ts';
import { privateAuthority } from '../support/company-network.ts';
import { imageRegistry, layerOf, layerWith, starters } from '../support/images.ts';
import { project, script } from '../support/runner.ts';
import { policyFile, scene } from '../support/scene.ts';
import { scratch } from '../support/scratch.ts';
import { scriptedModel, shell } from '../support/scripted-model.ts';
import { canary, filesWithCanary } from '../support/servers.ts';

const allowing = ({ host }, more = {}) => ({
  [`${host}/team`]: { ...canary, insecure: true, repositories: ['acme/*'], ...more },
});
const tool = (says) => layerOf(`add('opt/tools/answer', b'#!/bin/sh\\necho ${says} $FLAVOUR\\n')`);
const variables = ['--config.env=PATH=/opt/tools:/usr/bin', '--config.env=FLAVOUR=plain', '--config.env=HOME=/root'];

test('a tag is pinned when the packet is frozen, and its image is the root of setup, the agent and the checks', async () => {
  const registry = await imageRegistry();
  const base = await layerWith(starters, [process.execPath]);
  const first = await registry.push('team/ci:1', [base, await tool('first')], ...variables);
  const inImage = 'test ! -e /usr/bin/git; test $HOME = /home/agent; if echo > /opt/tools/new; then exit 9; fi';
  const { settings, serve, ask, say, settled, check, unit, units, repo, pr } = await scene({
    policy: {
      image: `${registry.host}/team/ci:1`,
      setup: { run: 'answer > ~/seen' },
      checks: { unit: `${inImage}; test "$(answer)" = "$(cat src/answer.txt)"` },
      profiles: { fix: { agent: 'command', run: `${inImage}; cat ~/seen > src/answer.txt`, verify: ['unit'] } },
    },
    env: {
      COUNTERSIGN_IMAGE_REGISTRIES: JSON.stringify(allowing(registry)),
      COUNTERSIGN_FREE_DISK_MIB: String(2 ** 40),
    },
    start: false,
  });
  const answerOf = async (id) => repo.readFile('src/answer.txt', (await unit(id)).candidate.commit);

  // This node has no room to run anything, so the tag moves between the freezing and the attempt.
  const full = await serve();
  await pr.comment('author', '/agent fix it');
  await expect.poll(units, { timeout: 60_000 }).toHaveLength(1);
  await full.stop();
  await registry.push('team/ci:1', [base, await tool('second')], ...variables);
  await serve({ COUNTERSIGN_FREE_DISK_MIB: '1' });
  await settled();
  const [{ id }] = await units();
  expect(check(id).summary).toContain(first);
  expect(await answerOf(id)).toBe('first plain\n');

  expect(await answerOf(await ask())).toBe('second plain\n');
  const downloads = () => registry.log().match(/"GET \S+\/blobs\//g).length;
  const before = downloads();
  await ask();
  expect(downloads()).toBe(before);
  const cached = await listCached(settings.COUNTERSIGN_DATA_DIR);
  expect(cached.filter(({ about }) => about.kind === 'image')).toHaveLength(2);
  expect(await filesWithCanary(settings.COUNTERSIGN_DATA_DIR)).toEqual([]);

  const naming = (image) => repo.commit(policyFile({ image }));
  await naming(`${registry.host}/team/ci:2`);
  expect(await say('author', '/agent fix it')).toMatch(
    /Nothing was started.*could not be read. Correct the policy's `image`/,
  );
  await naming(`${registry.host}/teammate/ci:1`);
  expect(await say('author', '/agent fix it')).toContain('COUNTERSIGN_IMAGE_REGISTRIES');
});

test('Claude Code works in an image, and one that cannot run it says what it lacks', async () => {
  const registry = await imageRegistry();
  const model = await scriptedModel([shell('answer > a.txt'), 'Done']);
  const { attempt, dataDir } = project({}, { images: allowing(registry), agents: { providers: model.providers } });
  await provideAgents(dataDir, 'claude');
  const claude = entryOf(installFolder(dataDir, 'claude', agents.claude.release), agents.claude.release);
  let pushed = 0;
  const within = async (...layers) => {
    await registry.push(`team/ci:${++pushed}`, await Promise.all(layers), ...variables);
    const profiles = { fix: { agent: 'claude', verify: ['unit'] } };
    return attempt({ image: `${registry.host}/team/ci:${pushed}`, checks: { unit: 'cat a.txt' }, profiles });
  };

  expect((await within(layerWith(['sh', 'cat']))).failure.cause).toMatch(
    /lacks \S+prlimit \(util-linux\), \S+choom \(util-linux\), bash\.$/,
  );
  expect((await within(layerWith([...starters, 'bash']))).failure.cause).toMatch(
    /lacks lib\S+, which Countersign's own Node needs/,
  );
  expect(model.requests).toEqual([]);
  const whole = await within(layerWith([...starters, 'bash'], [process.execPath, claude]), tool('fixed'));
  expect(whole, JSON.stringify(whole.failure)).toMatchObject({
    outcome: 'verified',
    checks: [{ output: 'fixed plain' }],
  });
});

test("a layer cannot write outside the image or past the cache's cap, and a link in it shows nothing of the host", async () => {
  const registry = await imageRegistry();
  const outside = scratch();
  const { attempt, dataDir } = project({}, { images: allowing(registry), cacheBytes: 40 * MiB });
  const base = await layerWith(starters, [process.execPath]);
  const within = async (name, layer, ...configure) => {
    await registry.push(`team/${name}`, [base, await layerOf(layer)], ...configure);
    const profiles = { fix: script(`test ! -e /data/setup; test ! -e /etc/shadow; cat /etc/passwd > a.txt`) };
    return attempt({ image: `${registry.host}/team/${name}`, checks: { unit: 'cat a.txt' }, profiles });
  };

  const links = `link('out', '${outside}'); add('out/a', b''); add('../../..${outside}/b', b''); link('etc', '/etc'); link('data', '${dataDir}')`;
  const linked = await within('links', links);
  expect(linked, JSON.stringify(linked.failure)).toMatchObject({
    outcome: 'verified',
    checks: [{ output: expect.stringMatching(/^agent:/) }],
  });
  expect(readdirSync(outside)).toEqual([]);

  for (const [name, layer] of Object.entries({
    'one-file': "add('zeros', bytes(60 << 20))",
    'many-files': "for n in range(6): add(f'zeros{n}', bytes(10 << 20))",
  }))
    expect((await within(name, layer)).failure.cause).toContain('larger than the 40 MiB');
  expect((await within('other', '', '--architecture=s390x')).failure.cause).toContain('is not for linux/');
  const cached = (await listCached(dataDir)).filter(({ about }) => about.kind !== 'tests');
  expect(cached).toHaveLength(1);

  const root = join(cached[0].path, 'unpacked/root');
  renameSync(root, join(outside, 'root'));
  symlinkSync(join(outside, 'root'), root);
  const moved = await attempt({ image: cached[0].about.name, profiles: { fix: script('true') } });
  expect(moved.failure.cause).toContain(`${root} is a link`);
});

test("in an image, setup on a changed tree trusts the proxy's authority", async () => {
  const dir = scratch();
  const server = createServer(await privateAuthority(dir, 'IP:127.0.0.2'), (_request, reply) => reply.end('fixed'));
  await once(server.listen(0, '127.0.0.2'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  setOutbound({ proxies: { direct: [] }, authorities: readFileSync(`${dir}/ca.pem`, 'utf8') });
  onTestFinished(() => setOutbound({ proxies: { direct: [] } }));
  const host = `127.0.0.2:${server.address().port}`;
  const registry = await imageRegistry();
  const own = layerOf("add('etc/ssl/certs/ca-certificates.crt', b'')");
  await registry.push('team/ci:1', [await layerWith([...starters, 'curl'], [process.execPath]), await own]);
  const settings = { images: allowing(registry), egress: { privateAddresses: ['127.0.0.2'] } };
  const get = `curl -fsS https://${host}`;
  const result = await project(
    { 'install.sh': '', next: `${get} > ~/got; unset CURL_CA_BUNDLE SSL_CERT_FILE; ${get} >> ~/got` },
    settings,
  ).attempt({
    image: `${registry.host}/team/ci:1`,
    setup: { run: 'sh -e install.sh', network: [host] },
    checks: { unit: 'cat ~/got' },
    profiles: { fix: script('cat next > install.sh') },
  });
  expect(result).toMatchObject({ failure: null, checks: [{ output: 'fixedfixed' }] });
});
