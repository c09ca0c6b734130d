import { median, ms } from './figures.mjs';
import { localProject } from './local.mjs';

const samples = 9;

const ways = {
  plain: { setup: 'touch ~/done', check: 'true' },
  postgresql: {
    services: ['postgresql=16'],
    setup: `seq 50 | sed 's/.*/create table t& (id serial primary key, name text);/' | psql -q`,
    check: `psql -c 'insert into t50 default values'`,
  },
};

/** What PostgreSQL adds to a unit whose setup is cached. micromamba installs it, so these runs have no loopback guard. */
export async function services(onEnd) {
  const runs = {};
  for (const [name, { services, setup, check }] of Object.entries(ways)) {
    const profiles = { fix: { agent: 'command', run: 'date +%s%3N | tee answer', verify: ['unit'], proof: 'off' } };
    runs[name] = await localProject(onEnd, {
      services,
      setup: { run: setup, key: ['.github'] },
      checks: { unit: check },
      profiles,
    });
  }

  const times = { plain: [], postgresql: [] };
  // They take turns, so that the machine's load falls on both alike. The first round fills the cache.
  for (let round = 0; round <= samples; round++) {
    for (const name of Object.keys(ways)) {
      const startedAt = Date.now();
      const { setup, lastMessage } = await runs[name]('fix');
      if (round === 0) continue;
      if (setup !== 'cached') throw new Error(`Setup was not cached: ${setup}.`);
      times[name].push({ running: Number(lastMessage) - startedAt, verified: Date.now() - startedAt });
    }
  }
  const row = (figure, key) => {
    const [value, plain] = [times.postgresql, times.plain].map((all) => median(all.map((one) => one[key])));
    const result = `+${ms(value - plain)}`;
    return {
      figure,
      measured: ms(value),
      baseline: `without, ${ms(plain)}`,
      result,
      target: '< +2 s',
      met: value - plain < 2000,
    };
  };
  return [
    row('`run` to agent running, with PostgreSQL and a cached setup', 'running'),
    row('`run` to its end, with a second PostgreSQL for the check', 'verified'),
  ];
}
