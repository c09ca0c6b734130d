import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { seeded } from '../simulation/random.mjs';
import { startNode, until } from '../support/nodes.mjs';
import { freePort } from '../support/postgres.mjs';
import { gatherCrowd, isAtRest } from './crowd.mjs';

/** Sends SIGKILL to the real `serve` at random moments, while people ask for units and approve them. */
export async function killRepeatedly(onEnd, kills, seed) {
  const random = seeded(seed);
  const crowd = await gatherCrowd({ repositories: 3, agentSeconds: 0 });
  onEnd(crowd.close);
  const dataDir = join(crowd.dir, 'data');
  const settings = { ...crowd.settings, COUNTERSIGN_DATA_DIR: dataDir, PORT: String(await freePort()) };
  crowd.github.webhooks.receiver = `http://127.0.0.1:${settings.PORT}/api/github/webhooks`;
  let node;
  onEnd(() => node?.stop('SIGKILL'));
  for (let kill = 0; kill < kills; kill++) {
    node = startNode(settings);
    // One in five falls while it starts, the first of them on a store that is being created.
    if (kill % 5 > 0) await node.ready;
    const life = sleep(random.next() * 2000).then(() => node.stop('SIGKILL'));
    await Promise.all([life, crowd.ask(), sleep(random.next() * 1000).then(crowd.signWhatIsOffered)]);
  }
  node = startNode(settings);
  await node.ready;
  const store = await crowd.openStore({ dataDir });
  onEnd(() => store.db.destroy());
  // The start asks GitHub for what it missed.
  await sleep(2000);
  await until('every unit to end', () => crowd.signWhatIsOffered().then(() => isAtRest(store)), 600_000, 250);
  const audit = await crowd.audit(store);
  await node.stop();
  const clones = readdirSync(join(dataDir, 'attempts'));
  if (clones.length > 0) audit.faults.push(`clones were left behind: ${clones}`);
  return { ...audit, counts: { kills, ...audit.counts } };
}
