import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { connectApp } from '../../src/github/app/app.ts';
import { scene } from '../support/scene.ts';

/** A scene with what an earlier release stored, and with GitHub as that release left it. The App is not started yet. */
async function restored(folder, furnish = async () => []) {
  const file = (name) => new URL(`../../fixtures/stored/${folder}/${name}`, import.meta.url).pathname;
  const stored = JSON.parse(readFileSync(file('github.json'), 'utf8'));
  const { at, refs, checks, comments = [], publicUrl } = stored;
  const journalKey = readFileSync(file('data/keys/journal.key'), 'utf8').trim();
  const env = { COUNTERSIGN_JOURNAL_KEY: journalKey, COUNTERSIGN_ATTESTATION_KEY: '', DATABASE_URL: '' };
  const s = await scene({ start: false, env: { ...env, ...(publicUrl && { COUNTERSIGN_PUBLIC_URL: publicUrl }) } });
  const targets = [s.pr, ...(await furnish(s.repo))];
  cpSync(file('data'), s.settings.COUNTERSIGN_DATA_DIR, { recursive: true });
  s.clock.aheadMs = Date.parse(at) + 60_000 - Date.now();
  await s.repo.git('bundle', 'unbundle', file('repository.bundle'));
  for (const [ref, commit] of Object.entries(refs)) await s.repo.setRef(ref, commit);
  const { client } = connectApp(s.github.credentials).installation(s.repo.installationId);
  for (const { name, sha, conclusion, externalId, title } of checks) {
    const run = { name, head_sha: sha, conclusion, external_id: externalId, output: { title, summary: title } };
    await client.request('POST /repos/acme/widgets/check-runs', run);
  }
  for (const { on, author, body, id } of comments) targets[on - 1].restoreComment(author, body, id);
  s.github.webhooks.deliveries.length = 0;
  return { s, targets, ...stored };
}

async function leftByVersion020() {
  const found = await restored('v2-waiting', async (repo) => [
    await repo.openPullRequest({ author: 'author', branch: 'behind' }),
    await repo.openPullRequest({ author: 'author', branch: 'signed' }),
    repo.openIssue({ author: 'author', title: 'The answer is broken' }),
  ]);
  found.s.github.user('reviewer').signingKeys.push(found.passkey);
  return found;
}

test("0.1.0's waiting unit lands on the statement that it showed, and its unverified one can be revised", async () => {
  const { s, waiting, unverified, statement } = await restored('v1-waiting');
  await s.startApp();
  await s.pass(3600_000);
  expect([await s.state(waiting), await s.state(unverified)]).toEqual(['awaiting-approval', 'unverified']);
  expect((await s.unit(waiting)).statements).toEqual([statement]);

  expect(await s.say('author', `/agent revise ${unverified} Mend the answer`)).toBeUndefined();
  expect(await s.state(unverified)).toBe('awaiting-approval');
  expect(await s.repo.readFile('src/tried.txt', s.statement(unverified).candidate)).toBe('tried\n');

  expect(await s.say('reviewer', s.approval('reviewer', statement))).toBeUndefined();
  expect([await s.state(waiting), s.pr.head()]).toEqual(['landed', statement.candidate]);
});

test("0.2.0's waiting merge goes stale when its pull request is retargeted, and a refresh merges the new base", async () => {
  const { s, targets, statements } = await leftByVersion020();
  const [, behind] = targets;
  const { unit } = statements.merge;
  await s.startApp();
  const other = await s.repo.commit({ 'release.md': 'release' }, { branch: 'release' });
  await s.after(behind.retarget('release'));
  expect(await s.state(unit)).toBe('stale');
  await s.say('author', '/agent refresh', behind);
  expect((await s.unit(unit)).statements).toMatchObject([{ other }]);
});

test("0.2.0's frozen unit lands by itself, its forgotten refs go, and its waiting units land on their statements", async () => {
  const { s, targets, statements, purged } = await leftByVersion020();
  const [pr, behind, signed, issue] = targets;
  const { first, second, merge, onIssue, frozen } = statements;
  const leftBehind = () =>
    Object.values(purged).flatMap((id) => Object.keys(s.repo.refs(`refs/countersign/units/${id}/`)));
  expect(leftBehind()).toHaveLength(2);
  await s.startApp();
  await s.settled();
  expect([await s.state(frozen.unit), signed.head()]).toEqual(['landed', frozen.candidate]);
  expect(leftBehind()).toEqual([]);
  const signers = join(s.dir, 'allowed_signers');
  writeFileSync(signers, `reviewer ${s.github.user('reviewer').signingKeys.at(-1)}\n`);
  const verified = await s.cli(['verify', frozen.candidate, '--allowed-signers', signers], { cwd: s.repo.dir });
  expect(verified.exitCode, verified.stdout).toBe(0);

  await s.pass(3600_000);
  for (const statement of [first, second, merge, onIssue])
    expect(await s.unit(statement.unit)).toMatchObject({ state: 'awaiting-approval', statements: [statement] });
  for (const [statement, where] of [
    [second, pr],
    [merge, behind],
    [onIssue, issue],
  ]) {
    expect(await s.say('reviewer', s.approval('reviewer', statement), where)).toBeUndefined();
    expect(await s.state(statement.unit)).toBe('landed');
  }
  const heads = [pr, behind, s.repo.pullRequests().at(-1)].map((pull) => pull.head());
  expect(heads).toEqual([second.candidate, merge.candidate, onIssue.candidate]);
  expect(await s.state(first.unit)).toBe('stale');
});

test('an approval that was edited while 0.2.0 held its unit frozen lands nothing', async () => {
  const { s, targets, statements } = await leftByVersion020();
  const { frozen } = statements;
  await targets[2]
    .comments()
    .findLast(({ body }) => body.startsWith('/agent approve'))
    .edit('Not this one.');
  s.github.webhooks.deliveries.length = 0;
  await s.startApp();
  await s.settled();
  const unit = await s.unit(frozen.unit);
  expect(unit).toMatchObject({ state: 'awaiting-approval', statements: [frozen], voided: [{ reason: 'edited' }] });
  expect(targets[2].head()).toBe(frozen.base);
});

test("0.3.0's attestation verifies, one signature lands its revised stack, and its question can be answered", async () => {
  const { s, targets, statements, asking, reviewerKey } = await restored('v3-waiting', async (repo) => [
    await repo.openPullRequest({ author: 'author', branch: 'other' }),
  ]);
  const { landed, lower, upper } = statements;
  await s.startApp();
  await s.pass(3600_000);
  for (const statement of [lower, upper])
    expect(await s.unit(statement.unit)).toMatchObject({ state: 'awaiting-approval', statements: [statement] });
  await s.say('reviewer', s.approval('reviewer', upper));
  expect([await s.state(lower.unit), await s.state(upper.unit), s.pr.head()]).toEqual([
    'landed',
    'landed',
    upper.candidate,
  ]);
  expect(await s.repo.readFile('c.txt', s.pr.head())).toBe('THREE\n');

  const signers = join(s.dir, 'allowed_signers');
  writeFileSync(signers, `reviewer ${reviewerKey}\nreviewer ${s.keys.reviewer.line}\n`);
  const range = `${landed.base}..${upper.candidate}`;
  const verified = await s.cli(['verify', range, '--all', '--allowed-signers', signers], { cwd: s.repo.dir });
  expect(verified.exitCode, verified.stdout).toBe(0);

  expect(s.unread(targets[1])).toMatchObject([{ body: expect.stringContaining('Which rounding?') }]);
  await s.say('author', '/agent Half up.', targets[1]);
  const [{ candidate }] = (await s.unit(asking)).statements;
  expect(await s.repo.readFile('d.txt', candidate)).toBe('begun\nrounded\n');
});
