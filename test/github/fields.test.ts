import { expect, test } from 'vitest';
import { scene } from './scene.ts';

const done = { status: 'completed', conclusion: 'neutral', title: 'Done', summary: 'All of it.' };

/** Rewrites the next query's reply. */
const spoil = (github, change) =>
  github.failNext('graphql', (reply) => ({ ...reply, body: JSON.stringify(change(JSON.parse(reply.body))) }));

test('reads that begin together take one request, and one that is refused spoils no other', async () => {
  const { github, repo, pr, open } = await scene({ permissions: { checks: null } });
  const api = await open();
  github.requests.length = 0;
  const reads = [api.defaultHead(), api.pullRequest(99), api.checks(pr.head()), api.pullRequest(1)];
  expect(await Promise.allSettled(reads)).toMatchObject([
    { value: repo.head() },
    { reason: { kind: 'not-found' } },
    { reason: { kind: 'forbidden' } },
    { value: { head: pr.head() } },
  ]);
  expect(github.requests).toHaveLength(1);
});

test('reads that fill several queries end together, so that those which follow share one', async () => {
  const { github, pr, open } = await scene();
  github.worse.clear();
  const api = await open();
  github.requests.length = 0;
  const first = Array.from({ length: 60 }, () => api.defaultHead());
  await Promise.all([0, 30, 59].map((at) => first[at].then(() => api.checks(pr.head()))));
  expect(github.requests).toHaveLength(4);
});

test('a default branch that GitHub failed to look up is not taken for a missing one', async () => {
  const { github, open } = await scene();
  const api = await open();
  const errors = [{ message: 'Something went wrong', path: ['r0', 'value'] }];
  spoil(github, ({ data }) => ({ data: { r0: { ...data.r0, value: null } }, errors }));
  await expect(api.defaultHead()).rejects.toMatchObject({ kind: 'unavailable' });
  spoil(github, () => ({ data: null }));
  await expect(api.defaultHead()).rejects.toMatchObject({ kind: 'unavailable' });
});

test.each([
  ['signed-ruleset', 'allows', true],
  ['signed-ruleset', 'refuses', true],
  ['signed', 'allows', true],
  ['signed', 'refuses', false],
  ['protected', 'allows', false],
])(
  'on a %s branch, where GitHub %s a look at classic protection, signed commits are due: %s',
  async (how, look, due) => {
    const { github, repo, open } = await scene();
    if (look === 'allows') github.worse.delete('classic-protection');
    repo.protect('main', how);
    expect(await Promise.all(['main', 'fix/#1'].map((await open()).requiresSignedCommits))).toEqual([due, false]);
  },
);

test.each([
  ['headRepository', (api) => api.pullRequest(1)],
  ['headRef', (api) => api.pullRequest(1)],
  ['reviewRequests', (api) => api.pullRequest(1)],
  ['refUpdateRule', (api) => api.requiresSignedCommits('main')],
])('a fault at %s is not taken for its absence, though a refusal is', async (field, read) => {
  const { github, open } = await scene();
  const api = await open();
  const fail = (type) =>
    spoil(github, ({ data }) => ({
      data: { r0: { ...data.r0, value: { ...data.r0.value, [field]: null } } },
      errors: [{ type, message: 'No', path: ['r0', 'value', field] }],
    }));
  for (const type of ['SERVICE_UNAVAILABLE', undefined]) {
    fail(type);
    await expect(read(api)).rejects.toMatchObject({ kind: 'unavailable' });
  }
  const whole = await read(api);
  fail('FORBIDDEN');
  expect(await read(api)).toEqual(whole);
});

test("a pull request's head and base are its branches' tips, however its own record lags", async () => {
  const { repo, pr, open } = await scene();
  const api = await open();
  const [head, into] = [await pr.push({ 'b.txt': 'b' }), await repo.commit({ 'c.txt': 'c' })];
  expect(await api.pullRequest(1)).toMatchObject({ head, into });
  const next = await pr.push({ 'b.txt': 'more' });
  expect(await api.openPullRequests()).toMatchObject([{ number: 1, head: next }]);
});

test('a file that is cut may mention anything', async () => {
  const { github, repo, open } = await scene();
  const api = await open();
  const mentions = (path) => api.mayMention(repo.head(), [path], /triggers/);
  expect([await mentions('a.txt'), await mentions('none.txt')]).toEqual([true, false]);
  github.worse.delete('blob-text');
  expect(await mentions('a.txt')).toBe(false);
});

test('more reads than fit into the time of one query are all answered', async () => {
  const { repo, open } = await scene();
  const api = await open();
  const many = Array.from({ length: 60 });
  expect(await Promise.all(many.map(api.defaultHead))).toEqual(many.map(() => repo.head()));
});

test("the App's check runs are listed newest first, however many there are, and nobody else's", async () => {
  const { pr, open } = await scene();
  const api = await open();
  await pr.addJob({ name: 'unit' });
  const save = () => api.saveCheck(pr.head(), 'unit', { ...done, externalId: 'mark' });
  const saved = [await save(), await save()];
  expect(await api.checks(pr.head(), 'unit')).toEqual(saved.toReversed());
  expect([await api.checks(pr.head(), 'other'), await api.checks('f'.repeat(40))]).toEqual([[], []]);
  while (saved.length <= 100) saved.push(await save());
  expect(await api.checks(pr.head())).toEqual(saved.toReversed());
});

test('a repository is not asked about again, until an answer shows that its name has gone to another', async () => {
  const { github, repo, open } = await scene();
  await open();
  github.requests.length = 0;
  const api = await open('acme/widgets');
  expect(github.requests).toEqual([]);
  await repo.rename('gadgets');
  await github.repository('acme/widgets', { files: { other: 'other' } });
  await expect(api.defaultHead()).rejects.toMatchObject({ kind: 'unavailable' });
  expect(await (await open('acme/widgets')).defaultHead()).toBe(repo.head());
});

test('a repository that was deleted since it was opened is gone', async () => {
  const { repo, open } = await scene();
  const api = await open();
  await repo.delete();
  await expect(api.defaultHead()).rejects.toMatchObject({ kind: 'gone' });
});
