import { setTimeout as sleep } from 'node:timers/promises';
import { markedSleep } from '../support/marked-sleep.mjs';
import { until } from '../support/nodes.mjs';
import { newDatabase, startPostgres } from '../support/postgres.mjs';
import { ms } from './figures.mjs';
import { openSite } from './site.mjs';

/** A web node takes the comment, and the agent, which ignores SIGTERM, is on another node. */
export async function cancel(onEnd) {
  const postgres = await startPostgres();
  onEnd(postgres.remove);
  const agent = markedSleep();
  const profile = { agent: 'command', run: `trap '' TERM; ${agent.command}` };
  const site = await openSite(onEnd, { profile, env: { DATABASE_URL: await newDatabase(postgres.url) } });
  await Promise.all([site.serve('web'), site.serve('runner')]);
  const isRunning = () => agent.running().length > 0;
  const waits = [];
  while (waits.length < 10) {
    const pr = await site.openPullRequest();
    await pr.comment('author', '/agent fix it');
    await until('the agent to start', isRunning);
    // Each cancel meets the runner's poll at another point.
    await sleep(500 + 25 * waits.length);
    const commentedAt = Date.now();
    await pr.comment('author', '/agent cancel');
    await until('the agent to end', () => !isRunning(), 60_000, 20);
    waits.push(Date.now() - commentedAt);
  }
  const longest = Math.max(...waits);
  return [
    { figure: 'Cancel to agent gone, slowest of 10', measured: ms(longest), target: '< 2 s', met: longest < 2000 },
  ];
}
