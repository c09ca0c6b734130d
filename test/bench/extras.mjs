import { once } from 'node:events';
import { createServer } from 'node:http';
import { channelFiles } from '../support/conda-files.mjs';
import { median, ms } from './figures.mjs';
import { generatedFiles } from './repository.mjs';
import { clockAgent, openSite } from './site.mjs';

const setup = { run: 'mkdir vendor; cd vendor; seq 10000 | xargs touch', key: ['.github/countersign.yml'] };
const checks = { unit: 'for test in test/*.sh; do sh "$test"; done' };
const withTest = {
  agent: 'command',
  run: `${clockAgent.run}; echo 'grep -qv none answer' | tee test/new.sh >> test/old.sh`,
};

async function serveChannel(onEnd, dir) {
  const files = channelFiles(dir, ['1.0']);
  const server = createServer(({ url }, response) => response.writeHead(files[url] ? 200 : 404).end(files[url]));
  // A sandbox takes 127.0.0.1 for itself.
  await once(server.listen(0, '127.0.0.2'), 'listening');
  onEnd(() => server.close().closeAllConnections());
  return `http://127.0.0.2:${server.address().port}/own`;
}

/** What a toolchain and a cached setup add to a warm start, and what evidence adds to the wait for the result. */
export async function extras(onEnd) {
  const files = { ...generatedFiles(4000), 'test/old.sh': 'true\n' };
  const ways = {
    plain: { profile: { ...withTest, proof: 'off' }, rules: { checks } },
    toolchain: { profile: { ...withTest, proof: 'off' }, rules: { checks, toolchain: ['greeter'] } },
    setup: { profile: { ...withTest, proof: 'off' }, rules: { checks, setup } },
    evidence: { profile: withTest, rules: { checks } },
  };
  const medians = {};
  for (const [name, way] of Object.entries(ways)) {
    const site = await openSite(onEnd, { ...way, files });
    site.settings.COUNTERSIGN_TOOLCHAIN_CHANNEL = await serveChannel(onEnd, site.dir);
    const node = await site.serve();
    const samples = [];
    while (samples.length < 6) {
      const { commentedAt, offeredAt, answer } = await site.ask(await site.openPullRequest());
      samples.push({ running: Number(answer) - commentedAt, offered: offeredAt - commentedAt });
      await site.rest();
    }
    await node.stop();
    // The first unit fills the caches.
    medians[name] = (key) => median(samples.slice(1).map((sample) => sample[key]));
  }
  const row = (figure, name, key) => {
    const [value, plain] = [medians[name](key), medians.plain(key)];
    return {
      figure,
      measured: ms(value),
      baseline: `without, ${ms(plain)}`,
      result: `${value < plain ? '' : '+'}${ms(value - plain)}`,
    };
  };
  return [
    row('Comment to agent running, with a toolchain', 'toolchain', 'running'),
    row('Comment to agent running, with a cached setup of 10,000 files', 'setup', 'running'),
    row('Comment to approval request, with evidence on an edited and a new test', 'evidence', 'offered'),
  ];
}
