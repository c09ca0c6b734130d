import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startNode, until } from '../support/nodes.mjs';
import { newDatabase, startPostgres } from '../support/postgres.mjs';
import { gatherCrowd, isAtRest } from './crowd.mjs';

/** Two web nodes and three runners, each with a disk of its own, while runners die and freeze and PostgreSQL crashes. */
export async function batterFleet(onEnd, units) {
  const postgres = await startPostgres();
  onEnd(postgres.remove);
  const crowd = await gatherCrowd({ repositories: 5, agentSeconds: 1 });
  onEnd(crowd.close);
  const databaseUrl = await newDatabase(postgres.url);
  const nodes = [];
  const start = (role) => {
    const own = { COUNTERSIGN_DATA_DIR: join(crowd.dir, `node-${nodes.length}`), COUNTERSIGN_CONCURRENCY: '2' };
    nodes.push(startNode({ ...crowd.settings, ...own, DATABASE_URL: databaseUrl }, role));
    return nodes.at(-1);
  };
  onEnd(() => Promise.all(nodes.map((node) => node.stop('SIGKILL'))));
  const [webs, runners] = [
    [start('web'), start('web')],
    [start('runner'), start('runner'), start('runner')],
  ];
  const urls = await Promise.all([...webs, ...runners].map(({ ready }) => ready));
  let turn = 0;
  crowd.github.webhooks.receiver = async ({ headers, body }) =>
    (await fetch(`${urls[turn++ % webs.length]}/api/github/webhooks`, { method: 'POST', headers, body })).status;
  const store = await crowd.openStore({ dataDir: crowd.dir, databaseUrl });
  onEnd(() => store.db.destroy());

  const logged = (message, among = nodes) => among.flatMap(({ logs }) => logs).filter(({ msg }) => msg === message);
  /** The next runner to start an attempt. One that has no repository may never get any, while the others keep up. */
  const inMidAttempt = () => {
    const before = new Set(logged('attempt started'));
    const hasStarted = (runner) => logged('attempt started', [runner]).some((line) => !before.has(line));
    return until('an attempt to start', () => runners.find(hasStarted), 120_000, 5);
  };
  const killed = [];
  let troubled = false;
  const trouble = (async () => {
    while (killed.length < 2) {
      const runner = await inMidAttempt();
      await runner.stop('SIGKILL');
      killed.push({ at: Date.now(), unit: logged('attempt started', [runner]).at(-1).unit });
      runners[runners.indexOf(runner)] = start('runner');
    }
    const frozen = await inMidAttempt();
    frozen.child.kill('SIGSTOP');
    await sleep(25_000);
    frozen.child.kill('SIGCONT');
    await sleep(2000);
    postgres.crash();
    await sleep(2000);
    postgres.start();
  })().finally(() => {
    troubled = true;
  });
  trouble.catch(() => {});

  // The work is spread over the trouble, and kept to what the machine can do.
  for (let count = 0; count < units || !troubled; count++) {
    await crowd.ask();
    await crowd.signWhatIsOffered();
    await sleep(troubled ? 0 : 50_000 / units);
    const backlog = () => crowd.asked.length - logged('attempt finished').length;
    await until('room in the queue', () => backlog() < 30, 10_000).catch(() => {});
  }
  await trouble;
  const died = () => nodes.filter(({ child }) => child.exitCode !== null);
  const ended = async () => {
    if (died().length > 0) throw new Error(`A node died of its own accord: ${died()[0].stderr()}`);
    await crowd.signWhatIsOffered();
    // What met the crashed database got a 5xx. The sweep would ask for it within five minutes.
    const { deliveries } = crowd.github.webhooks;
    const taken = new Set(deliveries.filter(({ status }) => status === 200).map(({ guid }) => guid));
    const failed = new Map(
      deliveries.filter(({ guid }) => !taken.has(guid)).map((delivery) => [delivery.guid, delivery]),
    );
    for (const delivery of failed.values()) await crowd.github.webhooks.redeliver(delivery);
    return failed.size === 0 && (await isAtRest(store).catch(() => false));
  };
  await until('every unit to end', ended, 900_000, 500);

  const { counts, faults } = await crowd.audit(store);
  if (counts.landed !== counts.commands) faults.push(`${counts.landed} of ${counts.commands} units landed`);
  const takeOverSeconds = killed.map(({ at, unit }) => {
    const noticed = logged('runner was lost').find((line) => line.unit === unit);
    return noticed && Math.round((Date.parse(noticed.time) - at) / 1000);
  });
  return { counts: { ...counts, takeOverSeconds }, faults };
}
