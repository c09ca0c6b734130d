import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { git } from '../../dist/git/git.js';
import { removeTree } from '../../dist/process/files.js';
import { median, ms, times } from './figures.mjs';
import { generatedFiles } from './repository.mjs';
import { openSite } from './site.mjs';
import { storeFinishedUnits } from './stored.mjs';

/** Its one-line edit is the time at which it ran. */
const profile = { agent: 'command', run: 'date +%s%3N > answer' };

const stages = [
  { key: 'running', figure: 'Comment to agent running', most: 0.35 },
  { key: 'offered', figure: 'Comment to `action_required`', most: 1 },
  { key: 'landed', figure: 'Signed review to branch moved', most: 0.4 },
];

/** Otherwise whatever is timed next would share the disk with the thousands of files that came before it. */
const flushDisk = () => execFileSync('sync');

async function timeClone({ dir, github, repo }) {
  flushDisk();
  const credential = Buffer.from(`x-access-token:${github.tokens().at(-1)}`).toString('base64');
  const config = { 'http.extraHeader': `Authorization: Basic ${credential}` };
  const startedAt = Date.now();
  await git(null, ['clone', '--quiet', '--depth', '1', repo.cloneUrl, join(dir, 'clone')], { config });
  const elapsed = Date.now() - startedAt;
  await removeTree(join(dir, 'clone'));
  return elapsed;
}

/** A unit on a head that the App has not fetched. The App is at rest before each person acts, as it is between people. */
async function timeUnit(site) {
  const pr = await site.openPullRequest();
  flushDisk();
  const { commentedAt, offeredAt, statement, answer } = await site.ask(pr);
  await site.rest();
  flushDisk();
  const landed = await site.approve(pr, statement);
  await site.rest();
  return { running: Number(answer) - commentedAt, offered: offeredAt - commentedAt, landed };
}

async function warmSite(onEnd, files) {
  const site = await openSite(onEnd, { profile, files });
  const node = await site.serve();
  await site.rest();
  return { site, node, first: await timeUnit(site), samples: [] };
}

async function sample({ site, samples }, name) {
  samples.push({ clone: await timeClone(site), ...(await timeUnit(site)) });
  console.error(name, JSON.stringify(samples.at(-1)));
}

const medianOf = ({ samples }, key) => median(samples.map((sample) => sample[key]));

function besideClone(run, { key }) {
  const [value, clone] = [medianOf(run, key), medianOf(run, 'clone')];
  const ratio = value / clone;
  return { ratio, measured: ms(value), baseline: `clone, ${ms(clone)}`, result: times(ratio) };
}

/** The three waits on 4,000 files, and as `wanted` says, with a full store and on 40,000 files. */
export async function latency(onEnd, wanted) {
  const files = generatedFiles(4000);
  const plain = await warmSite(onEnd, files);
  const full = wanted.includes('stored') && (await warmSite(onEnd, files));
  if (full) {
    await full.node.stop();
    storeFinishedUnits(full.node.dataDir, 100_000);
    await full.site.serve();
    // The restart lost its spare clones.
    await timeUnit(full.site);
  }
  for (let round = 0; round < 7; round++) {
    await sample(plain, '4,000 files');
    if (full) await sample(full, 'full store');
  }
  // Afterwards, so that making and removing this many files does not disturb the samples above.
  const large = wanted.includes('large') && (await warmSite(onEnd, generatedFiles(40_000)));
  while (large && large.samples.length < 3) await sample(large, '40,000 files');

  const first = { samples: [{ ...plain.first, clone: medianOf(plain, 'clone') }] };
  return [
    ...stages.map((stage) => {
      const row = besideClone(plain, stage);
      return { ...row, figure: stage.figure, target: `≤ ${times(stage.most)}`, met: row.ratio <= stage.most };
    }),
    ...stages.map((stage) => ({ ...besideClone(first, stage), figure: `${stage.figure}, first unit ever` })),
    ...(full ? stages : []).map(({ key, figure }) => {
      const [value, empty] = [medianOf(full, key), medianOf(plain, key)];
      return {
        ...{ figure: `${figure}, 100,000 units stored`, measured: ms(value), baseline: `empty store, ${ms(empty)}` },
        ...{ result: times(value / empty), target: `≤ ${times(1.2)}`, met: value / empty <= 1.2 },
      };
    }),
    ...(large ? stages : []).map((stage) => {
      const [row, { ratio }] = [besideClone(large, stage), besideClone(plain, stage)];
      return { ...row, figure: `${stage.figure}, 40,000 files`, target: `≤ ${times(ratio)}`, met: row.ratio <= ratio };
    }),
  ];
}
