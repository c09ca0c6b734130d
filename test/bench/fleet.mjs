import { newDatabase, startPostgres } from '../support/postgres.mjs';
import { number, times } from './figures.mjs';
import { openSite } from './site.mjs';

const profile = { agent: 'command', run: 'sleep 8; date +%N > answer' };
const unitsPerRunner = 3;

/** One web node and runners of one slot each, on PostgreSQL. The time is from the first comment to the last offer. */
export async function fleet(onEnd) {
  const postgres = await startPostgres();
  onEnd(postgres.remove);
  const env = { DATABASE_URL: await newDatabase(postgres.url), COUNTERSIGN_CONCURRENCY: '1' };
  const site = await openSite(onEnd, { profile, env });
  await site.serve('web');
  async function unitsPerMinute(count) {
    const prs = [];
    while (prs.length < count) prs.push(await site.openPullRequest());
    const startedAt = Date.now();
    const units = await Promise.all(prs.map(site.ask));
    return (count * 60_000) / (Math.max(...units.map(({ offeredAt }) => offeredAt)) - startedAt);
  }
  async function withRunners(added, total) {
    await Promise.all(added.map((name) => site.serve('runner', name)));
    // Each runner's first unit fills its mirror.
    await unitsPerMinute(total);
    return unitsPerMinute(total * unitsPerRunner);
  }
  const one = await withRunners(['a'], 1);
  const four = await withRunners(['b', 'c', 'd'], 4);
  return [
    {
      ...{ figure: 'Units with agents that sleep, 4 runners', measured: `${number(four, 1)}/min` },
      ...{ baseline: `1 runner, ${number(one, 1)}/min`, result: times(four / one) },
      ...{ target: `≥ ${times(3.5)}`, met: four / one >= 3.5 },
    },
  ];
}
