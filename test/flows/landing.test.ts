import { expect, test } from 'vitest';
import { doubtMs } from '../../src/effects/doubts.ts';
import { fix, policyFile, scene, stacking } from '../support/scene.ts';

/** Its output differs on every run, so a refresh that ran the agent again would show. */
const once = { ...fix, run: 'echo fixed $(date +%N) > src/answer.txt' };

test.each([
  ['a push', {}],
  ['a force-push', { force: true }],
])('after %s the unit is stale on the new head, and refresh offers the same change again', async (_how, options) => {
  const { repo, pr, ask, say, after, approve, check, statement, state } = await scene({
    policy: { profiles: { fix: once } },
  });
  const unit = await ask();
  const old = statement();
  await after(pr.push({ 'more.md': 'more' }, options));
  expect(await state(unit)).toBe('stale');
  expect(check()).toMatchObject({ conclusion: 'neutral', title: expect.stringMatching(/stale/i) });
  expect(check(unit, old.base).conclusion).toBe('neutral');

  const head = pr.head();
  await say('author', '/agent refresh');
  expect(statement().base).toBe(head);
  await approve();
  expect(await repo.readFile('src/answer.txt', pr.head())).toBe(await repo.readFile('src/answer.txt', old.candidate));
  expect((await repo.readCommit(pr.head())).parents).toEqual([head]);
  expect(await repo.git('rev-parse', `refs/countersign/units/${unit}/1`, `refs/countersign/units/${unit}/2`)).toBe(
    `${old.candidate}\n${pr.head()}`,
  );
});

test('a stack refreshes by itself once pushes settle, and says that a patch was signed before', async () => {
  const docs = { agent: 'command', run: 'echo guide > guide.md', verify: ['docs'] };
  const policy = { approval: { quorum: 2 }, profiles: { docs }, checks: { unit: 'true', docs: 'test -f guide.md' } };
  const { repo, pr, ask, approve, check, state, pass, settled, unread } = await scene({ policy });
  const [first, second] = [await ask(), await ask('/agent docs')];
  await approve('owner', second);
  await pr.push({ 'notes.md': 'more notes' });
  await settled();
  unread();
  expect([await state(first), await state(second)]).toEqual(['stale', 'stale']);
  await pass(3600_000);
  expect(check(second).summary).toMatch(/identical.*\*\*owner\*\*/);
  for (const who of ['reviewer', 'second']) await approve(who, second);
  expect(await repo.git('diff', '--name-only', 'main', pr.head())).toBe('guide.md\nnotes.md\nsrc/answer.txt');
});

test('a refresh that conflicts names its files, and one whose checks fail offers nothing', async () => {
  const { pr, ask, say, after, check, state, pass } = await scene({ policy: { checks: { unit: 'test ! -f poison' } } });
  const unit = await ask();
  await after(pr.push({ 'src/answer.txt': 'other\n' }));
  expect(await say('author', '/agent refresh')).toContain('`src/answer.txt`');
  await pass(3600_000);
  expect(check().summary).toMatch(/conflict[\s\S]*`src\/answer.txt`/);
  await after(pr.push({ 'src/answer.txt': 'broken\n', poison: '' }));
  await pass(3600_000);
  expect(await state(unit)).toBe('unverified');
});

test('a push between the last look and the landing is never overwritten', async () => {
  const { github, pr, ask, approve, state } = await scene();
  const unit = await ask();
  let pushed;
  const stop = github.intercept(async ({ operation }) => {
    if (operation !== 'git push') return;
    stop();
    pushed = await pr.push({ 'late.md': 'late' });
  });
  await approve();
  expect([pr.head(), await state(unit)]).toEqual([pushed, 'stale']);
});

test('a landing counts although someone pushes on top of it before it is read back', async () => {
  const { github, repo, pr, ask, approve, statement, state } = await scene();
  const unit = await ask();
  const { candidate } = statement();
  let pushed;
  const stop = github.intercept(async () => {
    if (pr.head() !== candidate) return;
    stop();
    pushed = await pr.push({ 'next.md': 'next' });
  });
  await approve();
  expect([pr.head(), await state(unit)]).toEqual([pushed, 'landed']);
  expect(await repo.git('for-each-ref', 'refs/countersign/attestations')).not.toBe('');
});

test('closing or merging ends the units, and nothing starts afterwards', async () => {
  const { repo, pr, ask, say, after, check, unit } = await scene();
  const id = await ask();
  await after(pr.merge());
  expect(await unit(id)).toMatchObject({ state: 'cancelled', ending: { cause: 'merged' } });
  expect(check().conclusion).toBe('neutral');
  expect(repo.head(`countersign/pr-1/${id}`)).toBeFalsy();
  expect(await say('author', '/agent fix it')).toContain('is merged');
});

test('a candidate that someone pushes by hand is not called landed, and gets no attestation', async () => {
  const { repo, pr, ask, after, statement, unit } = await scene();
  const id = await ask();
  await after(pr.reset(statement().candidate));
  expect((await unit(id)).ending).toEqual({ cause: 'taken' });
  expect(await repo.git('for-each-ref', 'refs/countersign/attestations')).toBe('');
});

test.each([
  ['protected', /protect/i],
  ['ruleset', /ruleset/i],
])('a %s branch is explained, and the change handed over', async (how, says) => {
  const { repo, pr, ask, approve, check, statement, state } = await scene();
  const unit = await ask();
  const { base, candidate } = statement();
  repo.protect('topic', how);
  await approve();
  expect([await state(unit), pr.head()]).toEqual(['handed-over', base]);
  expect(check()).toMatchObject({ conclusion: 'neutral', summary: expect.stringMatching(says) });
  expect(check().summary).toContain(candidate);
});

test("`forks` decides what runs on a fork's pull request", async () => {
  const explain = { agent: 'command', run: 'echo Because. > $COUNTERSIGN_OUT/answer.md', phases: ['answer'] };
  const { repo, say } = await scene({ policy: { profiles: { explain } }, pull: { author: 'stranger', fork: true } });
  expect(await say('author', '/agent fix it')).toContain('`forks: write`');
  expect(await say('author', '/agent explain why')).toContain('Because.');
  await repo.commit(policyFile({ forks: 'off', profiles: { explain } }));
  expect(await say('author', '/agent explain why')).toContain('no profile');
});

test.each([
  [{ appMayPush: true }, 'landed'],
  [{ appMayPush: false }, 'handed-over'],
  [{ maintainerCanModify: false }, 'handed-over'],
])("a fork's code gets no branch before approval, and with %j it is %s", async (fork, ending) => {
  const { repo, pr, ask, approve, pass, check, statement, state } = await scene({
    policy: { forks: 'write' },
    pull: { author: 'stranger', fork },
  });
  const unit = await ask();
  const { base, candidate } = statement();
  expect(await repo.git('for-each-ref', 'refs/heads/countersign')).toBe('');
  await approve();
  await pass(doubtMs.token);
  expect([await state(unit), pr.head()]).toEqual([ending, ending === 'landed' ? candidate : base]);
  expect(check().summary.includes(`countersign/pr-1/${unit}`)).toBe(ending === 'handed-over');
  expect(Boolean(repo.head(`countersign/pr-1/${unit}`))).toBe(ending === 'handed-over');
});

test('one answer that lacks a fork does not hand its unit over', async () => {
  const s = await scene({ policy: { forks: 'write' }, pull: { author: 'stranger', fork: { appMayPush: true } } });
  const unit = await s.ask();
  const stop = s.github.intercept(({ operation }) => {
    if (operation !== 'POST /graphql') return undefined;
    return async (reply) => {
      if ((await s.unit(unit)).approvals.length === 0) return reply;
      stop();
      return { ...reply, body: reply.body.replace(/"headRepository":\{.*?\}/, '"headRepository":null') };
    };
  });
  await s.approve();
  expect(await s.state(unit)).toBe('landed');
});

test("a stale unit on a fork's pull request waits to be asked", async () => {
  const { pr, ask, say, after, state, pass } = await scene({
    policy: { forks: 'write' },
    pull: { author: 'stranger', fork: true },
  });
  const unit = await ask();
  await after(pr.push({ 'more.md': 'more' }));
  await pass(7200_000);
  expect(await state(unit)).toBe('stale');
  await say('author', '/agent refresh');
  expect(await state(unit)).toBe('awaiting-approval');
});

test('`ci: true` lets the branch run CI and shows its results, and `branch: false` makes no branch', async () => {
  const { repo, ask, after, check, statement, approve, cli } = await scene({
    policy: { profiles: { fix: { ...fix, ci: true }, quiet: { ...stacking.profiles.fix, branch: false } } },
  });
  const unit = await ask();
  const { candidate } = statement();
  expect((await repo.pushesThatStartWorkflows()).at(-1)).toMatchObject({
    ref: `refs/heads/countersign/pr-1/${unit}`,
    after: candidate,
  });
  await after(repo.addJob({ name: 'windows-build', conclusion: 'failure', sha: candidate }));
  expect(check().summary).toContain('windows-build');
  await after(repo.addJob({ name: 'slow', conclusion: 'cancelled', sha: candidate }));
  await approve();
  expect(check(unit).title).toMatch(/^Landed.* \(CI failed\)$/);
  expect(check(unit).summary).toContain('CI was cancelled:** `slow`');
  expect((await cli(['show', unit])).stdout).toContain('CI failed: windows-build');
  expect(repo.head(`countersign/pr-1/${await ask('/agent quiet')}`)).toBeFalsy();
});

test('a red job that is not among the checks is named beside them, also after a refresh and in a terminal', async () => {
  const s = await scene();
  await s.after(s.pr.addJob({ name: 'e2e', conclusion: 'failure' }));
  await s.ask();
  await s.after(s.pr.push({ 'more.md': 'more' }));
  await s.say('author', '/agent refresh');
  expect(s.check().title).toMatch(/checks passed, but failing CI was not rerun$/);
  const env = { GH_TOKEN: s.github.user('reviewer').token };
  const { stdout } = await s.cli(['approve', s.pr.url, '--yes', '--no-wait', '--key', s.keys.reviewer.file], { env });
  expect(stdout).toMatch(/diff --git.*not among its checks: e2e/s);
});

test('with `commits: verified` the reviewer signs the commit that GitHub made, and it has the checked tree', async () => {
  const { repo, pr, ask, say, after, approve, statement, unit } = await scene({ policy: { commits: 'verified' } });
  const id = await ask();
  await after(pr.push({ 'more.md': 'more' }));
  await say('author', '/agent refresh');
  const { change } = (await unit(id)).manifest;
  const { candidate } = statement();
  expect(candidate).not.toBe(change.commit);
  await approve();
  expect(pr.head()).toBe(candidate);
  expect(await repo.readCommit(candidate)).toMatchObject({
    tree: change.tree,
    message: expect.stringContaining(`Countersign-Unit: ${id}`),
  });
  expect(await repo.git('for-each-ref', '--format=%(refname:lstrip=4)', 'refs/countersign/units')).toBe('1\n2');
});
