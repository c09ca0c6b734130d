import { execFileSync } from 'node:child_process';
import { median, ms, times } from './figures.mjs';
import { generatedFiles } from './repository.mjs';
import { clockAgent, openSite } from './site.mjs';
import { storeFinishedUnits } from './stored.mjs';

const stages = {
  running: 'Comment to agent running',
  offered: 'Comment to approval request',
  landed: 'Signature to landing',
};

const offerRow = (when, value) => ({ figure: `${stages.offered}, ${when}`, measured: ms(value) });

/** Otherwise whatever is timed next would share the disk with the thousands of files that came before it. */
const flushDisk = () => execFileSync('sync');

/** A unit on a head that the App has not fetched. The App is at rest before each person acts, as it is between people. */
async function timeUnit(site) {
  const pr = await site.openPullRequest();
  flushDisk();
  const { commentedAt, offeredAt, statement, answer } = await site.ask(pr);
  await site.rest();
  flushDisk();
  const { reviewedAt, landedAt } = await site.approve(pr, statement);
  await site.rest();
  return { running: Number(answer) - commentedAt, offered: offeredAt - commentedAt, landed: landedAt - reviewedAt };
}

/** The wait for the approval request, with `before` done to a pull request just before the comment. */
async function timeOffer(site, before) {
  const pr = await site.openPullRequest();
  await site.rest();
  flushDisk();
  await before(pr);
  const { commentedAt, offeredAt } = await site.ask(pr);
  await site.rest();
  return offeredAt - commentedAt;
}

/** The waits that have only the approval request's figure. */
async function otherOffers(run) {
  const { site } = run;
  const restart = async () => {
    await run.node.stop();
    run.node = await site.serve();
  };
  const cases = [
    ['just after a push', 7, (pr) => pr.push({ pushed: `${Date.now()}\n` })],
    ['first unit after a restart', 3, () => restart().then(site.rest)],
    ['the instant that a restarted App listens', 3, restart],
  ];
  const rows = [];
  for (const [when, count, before] of cases) {
    const samples = [];
    while (samples.length < count) samples.push(await timeOffer(site, before));
    rows.push(offerRow(when, median(samples)));
  }
  return rows;
}

async function warmSite(onEnd, files) {
  const site = await openSite(onEnd, { profile: clockAgent, files });
  const node = await site.serve();
  await site.rest();
  return { site, node, first: await timeUnit(site), samples: [] };
}

async function sample({ site, samples }, name) {
  samples.push(await timeUnit(site));
  console.error(name, JSON.stringify(samples.at(-1)));
}

const medianOf = ({ samples }, key) => median(samples.map((sample) => sample[key]));

/** The three waits on 4,000 files, and as `wanted` says, with a full store and on 40,000 files. */
export async function latency(onEnd, wanted) {
  const files = generatedFiles(4000);
  const plain = await warmSite(onEnd, files);
  const full = wanted.includes('stored') && (await warmSite(onEnd, files));
  if (full) {
    await full.node.stop();
    storeFinishedUnits(full.node.dataDir, 100_000);
    await full.site.serve();
    await timeUnit(full.site);
  }
  for (let round = 0; round < 7; round++) {
    await sample(plain, '4,000 files');
    if (full) await sample(full, 'full store');
  }
  const others = await otherOffers(plain);
  // Afterwards, so that making and removing this many files does not disturb the samples above.
  const large = wanted.includes('large') && (await warmSite(onEnd, generatedFiles(40_000)));
  while (large && large.samples.length < 3) await sample(large, '40,000 files');

  const rows = [
    ...Object.entries(stages).map(([key, figure]) => ({ figure, measured: ms(medianOf(plain, key)) })),
    ...others,
    offerRow('first unit ever', plain.first.offered),
  ];
  if (full) {
    const [value, empty] = [medianOf(full, 'offered'), medianOf(plain, 'offered')];
    rows.push({
      ...{ ...offerRow('100,000 units stored', value), baseline: `empty store, ${ms(empty)}` },
      ...{ result: times(value / empty), target: `≤ ${times(1.2)}`, met: value / empty <= 1.2 },
    });
  }
  if (large) rows.push(offerRow('40,000 files', medianOf(large, 'offered')));
  return rows;
}
