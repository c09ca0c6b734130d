import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { scratch } from '../support/scratch.ts';

const root = new URL('../..', import.meta.url).pathname;
const simulate = (from, ...args) => execa(join(from, 'scripts/simulate'), args.map(String), { reject: false });

test('through crashes, lost replies and moving heads, nothing lands unsigned, happens twice or is left stuck', async () => {
  const { exitCode, stdout } = await simulate(root, 1, 300);
  expect(exitCode, stdout).toBe(0);
  for (const covered of [
    ...['crashes', 'lostReplies', 'oddReplies', 'fenced', 'restores', 'redeliveries'],
    ...['landings', 'opened', 'triggered', 'governedWrites', 'pressed', 'fullDisks'],
    ...['questions', 'answers', 'corrections', 'interruptions'],
  ])
    expect(stdout).toMatch(new RegExp(`${covered}: [1-9]\\d`));
  for (const covered of [
    'merges',
    'staleMerges',
    'forkLandings',
    'ownedLandings',
    'thawed',
    'orphans',
    'correctedLandings',
    ...['stackedLandings', 'coveredLandings', 'rebuilds', 'ownCovered'],
  ])
    expect(stdout).toMatch(new RegExp(`${covered}: [1-9]`));
}, 600_000);

test.each([['--help'], ['1', '0'], ['1.5']])(
  '%s %s is refused, and does not pass as a run with no failure',
  async (...args) => {
    expect(await simulate(root, ...args)).toMatchObject({ exitCode: 2, stdout: '' });
  },
);

test('the history in which a delivery meets a restored journal holds', async () => {
  expect(await simulate(root, 19163)).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('set aside') });
});

test('the history in which a landing is force-pushed away during its second try holds', async () => {
  expect((await simulate(root, 37147)).exitCode).toBe(0);
});

test('the history in which a restore comes between a landing and its comment holds', async () => {
  expect(await simulate(root, 22636)).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('orphans: 1') });
});

test.each([562, 713])('history %i shows a failed revision, though the change then goes stale', async (seed) => {
  expect((await simulate(root, seed)).exitCode).toBe(0);
});

test("history 605 corrects both of an orphan's status comments", async () => {
  expect((await simulate(root, 605)).exitCode).toBe(0);
});

test.each([
  [2313, 'a frozen unit shows the correction that waits'],
  [2375, 'a failed revision is told of, though the next one began before anyone could see it'],
  [29303, "a stack's check tells of a failed revision beneath"],
  [36505, 'corrections that wait are counted where they are too many to show'],
  [41076, "an issue's branch is removed each time that its approval lapses"],
  [42813, 'a step and an attempt void one approval'],
  [44310, 'a restore is noticed by the status comment of a unit that ended on a later head'],
  [51575, "a freeze voids a stack's signature"],
  [52080, 'a branch whose push had no reply is not taken for meddling after a correction'],
  [53292, 'a stacked orphan is found by its check on an earlier head'],
  [53587, "the candidate's own check does not count as telling of a failed revision"],
  [70062, 'a merge that returns after a failed revision is held to the base branch of now'],
  [76472, "an owner's expired signature does not count beside another person's for the stack"],
])('in history %i, %s', async (seed) => {
  expect((await simulate(root, seed)).exitCode).toBe(0);
});

test('a seed plays alone as it does after others', async () => {
  const countsOf = async (...args) => {
    const { stdout } = await simulate(root, ...args);
    return ['crashes', 'lostReplies', 'landings'].map((name) => Number(new RegExp(`${name}: (\\d+)`).exec(stdout)[1]));
  };
  const [together, ...apart] = await Promise.all([countsOf(1, 8), ...[1, 3, 5, 7].map((first) => countsOf(first, 2))]);
  expect(apart.reduce((sums, counts) => sums.map((sum, at) => sum + counts[at]))).toEqual(together);
});

test.each([
  ['does not look before it acts', 'effects/run-effect.js', "before.found === 'receipt'", 'false', /done twice/],
  [
    'never notices an edited approval',
    'approval/standing.js',
    'bodyDigest(remark.body) !== body',
    'false',
    /(landed|wrote) unapproved/,
  ],
  ['believes bad news at once', 'effects/doubts.js', 'lastedMs >= forMs', 'true', /believed too soon/],
  ['sleeps through a policy edit', 'intake/wake-on-policy.js', 'if (isBehind)', 'if (false)', /under an old policy/],
  ['forgets the code owners', 'reconcile/observe.js', 'owedOwners: owed', 'owedOwners: []', /landed unapproved/],
  [
    'counts a signature for the commits beneath, whoever gave it',
    'approval/judge.js',
    'const obstacle = obstacleFor(',
    'const obstacle = !covered && obstacleFor(',
    /landed unapproved/,
  ],
  [
    'hides a covered commit',
    'messages/unit/check.js',
    'beneath > 0 &&',
    'beneath > 1 &&',
    /without showing its evidence/,
  ],
  ['forgets a correction', 'unit/state.js', 'packet === null', 'false', /is landed with a candidate that predates/],
  ['ignores a retarget', 'targets/base-branch.js', 'name !== from', 'false', /base branch lacks/],
  ['ignores a force-push to the base branch', 'targets/base-branch.js', 'tip === other', 'true', /base branch lacks/],
  [
    'does not notice a restore',
    'services/loaded-unit.js',
    '!holdsMark(journal.links, mark)',
    'false',
    /after the restore/,
  ],
])(
  'the simulation fails, with a seed, if the App %s',
  async (_what, file, line, broken, shown) => {
    const copy = scratch();
    for (const path of ['dist', 'scripts', 'test/simulation', 'test/support', 'package.json'])
      cpSync(join(root, path), join(copy, path), { recursive: true });
    symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'));
    const source = readFileSync(join(copy, 'dist', file), 'utf8');
    expect(source).toContain(line);
    writeFileSync(join(copy, 'dist', file), source.replaceAll(line, broken));

    const running = simulate(copy, 1, 1500);
    // An earlier seed may show the same fault in another way.
    running.stdout.on('data', (chunk) => shown.test(String(chunk)) && running.kill());
    const { stdout } = await running;
    expect(stdout).toMatch(/^Seed \d+ failed/);
    expect(stdout).toMatch(shown);
  },
  600_000,
);
