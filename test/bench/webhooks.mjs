import { fork } from 'node:child_process';
import { createHmac, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { openStore } from '../../dist/store/store.js';
import { newDatabase, startPostgres } from '../support/postgres.mjs';
import { ms, number, percentile, times } from './figures.mjs';
import { openSite } from './site.mjs';

const connections = 16;

/** GitHub's ids are time-based UUIDs: they begin with the low 32 bits of a clock that ticks every 100 ns. */
const deliveryId = () =>
  (((Date.now() % 2 ** 32) * 10_000) % 2 ** 32).toString(16).padStart(8, '0') + randomUUID().slice(8);

/** Sends what `next` gives, each time under a new delivery id. */
async function burst(port, next, burstMs) {
  const agent = new Agent({ keepAlive: true });
  const waits = [];
  const startedAt = performance.now();
  async function connection() {
    while (performance.now() - startedAt < burstMs) {
      const { headers, body } = next();
      const sentAt = performance.now();
      const options = { host: '127.0.0.1', port, agent, method: 'POST', path: '/api/github/webhooks' };
      const sent = request({ ...options, headers: { ...headers, 'x-github-delivery': deliveryId() } }).end(body);
      const [reply] = await once(sent, 'response');
      await once(reply.resume(), 'end');
      if (reply.statusCode !== 200) throw new Error(`A webhook was answered with ${reply.statusCode}.`);
      waits.push(performance.now() - sentAt);
    }
  }
  await Promise.all(Array.from({ length: connections }, connection));
  agent.destroy();
  return { waits, perSecond: (waits.length * 1000) / (performance.now() - startedAt) };
}

/** Commands on 50 pull requests, each with a comment id of its own. */
async function commandsFor({ github, openPullRequest, settings }) {
  github.webhooks.hold();
  for (let count = 0; count < 50; count++) await (await openPullRequest()).comment('author', '/agent fix it');
  const comments = github.webhooks.held.filter(({ event }) => event === 'issue_comment');
  github.webhooks.fate = () => 'lose';
  github.webhooks.deliveries.length = 0;
  let made = 0;
  const parts = comments.map(({ headers, body }) => ({
    headers,
    halves: body.split(`"id":${JSON.parse(body).comment.id},`),
  }));
  return () => {
    const { headers, halves } = parts[made % parts.length];
    const body = Buffer.from(halves.join(`"id":${1_000_000 + made++},`));
    const signature = createHmac('sha256', settings.WEBHOOK_SECRET).update(body).digest('hex');
    return { headers: { ...headers, 'x-hub-signature-256': `sha256=${signature}` }, body };
  };
}

async function measure(onEnd, name, env, least) {
  const site = await openSite(onEnd, { profile: { agent: 'command', run: 'true' }, env });
  const next = await commandsFor(site);
  const probot = fork(new URL('idle-probot.mjs', import.meta.url), { env: site.github.settings });
  onEnd(() => probot.kill());
  const [[idlePort], node] = await Promise.all([once(probot, 'message'), site.serve()]);
  site.moveAway(200);

  await burst(idlePort, next, 3000);
  const before = await burst(idlePort, next, 6000);
  const warmUp = await burst(new URL(node.url).port, next, 3000);
  const own = await burst(new URL(node.url).port, next, 15_000);
  // Its backlog must not slow the baseline.
  await node.stop('SIGKILL');
  const after = await burst(idlePort, next, 6000);

  const { db } = await openStore(
    { dataDir: node.dataDir, databaseUrl: env.DATABASE_URL },
    { journalKey: Buffer.alloc(32) },
  );
  const rowsOf = async (table) => (await db.selectFrom(table).select(db.fn.countAll().as('rows')).execute())[0].rows;
  const [stored, units] = [await rowsOf('deliveries'), await rowsOf('units')];
  await db.destroy();
  const acknowledged = warmUp.waits.length + own.waits.length;
  if (stored < acknowledged || units < 2)
    throw new Error(`${stored} of ${acknowledged} commands were stored, and ${units} units started.`);

  const [rate, idleRate] = [own.perSecond, (before.perSecond + after.perSecond) / 2];
  const [p99, idleP99] = [own.waits, [...before.waits, ...after.waits]].map((waits) => percentile(waits, 0.99));
  console.error(`${name}: ${units} units started during the flood`);
  return [
    {
      ...{ figure: `Durably acknowledged commands, ${name}`, measured: `${number(rate)}/s` },
      ...{ baseline: `idle Probot, ${number(idleRate)}/s`, result: times(rate / idleRate) },
      ...(least && { target: `≥ ${times(least)}`, met: rate / idleRate >= least }),
    },
    {
      ...{ figure: `Their p99, ${name}`, measured: ms(p99), baseline: `idle Probot, ${ms(idleP99)}` },
      ...(least && { target: '< 100 ms', met: p99 < 100 }),
    },
  ];
}

/** How fast commands are acknowledged, while the App works on those that came before. */
export async function webhooks(onEnd) {
  const embedded = await measure(onEnd, 'SQLite', {}, 0.7);
  const postgres = await startPostgres();
  onEnd(postgres.remove);
  return [...embedded, ...(await measure(onEnd, 'PostgreSQL', { DATABASE_URL: await newDatabase(postgres.url) }))];
}
