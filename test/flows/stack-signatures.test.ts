import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { eventually, scene } from '../support/scene.ts';

const adds = (file) => ({ agent: 'command', run: `echo new > ${file}`, verify: ['unit'] });

const stackScene = (approval = {}, files = {}) =>
  scene({
    files,
    policy: {
      approval,
      checks: { unit: 'true' },
      profiles: { fix: adds('a.txt'), two: adds('b.txt'), three: adds('c.txt'), both: adds('a.txt; echo new > d.txt') },
    },
  });

/** Like `ask`, for a unit that says where in the stack it starts. */
async function add(s, text, who = 'author') {
  await s.say(who, text);
  return (await s.units()).at(-1).id;
}

const statesOf = async (s) => (await s.units()).map(({ state }) => state);
const waits = 'awaiting-approval';

test('a signature counts for the units that its signer could have signed alone, and each commit verifies', async () => {
  const s = await stackScene({ reviewers: ['codeowners'] }, { CODEOWNERS: '* @reviewer @second\n/c.txt @reviewer\n' });
  const [first, middle, top] = [
    await add(s, '/agent fix it'),
    await add(s, '/agent two go', 'reviewer'),
    await add(s, '/agent three go'),
  ];
  const [base, signed] = [s.pr.head(), s.statement(top)];
  const reply = await s.approve('reviewer', top);
  expect(reply).toContain(`counts for \`${first}\` and \`${top}\` only`);
  expect(reply).toContain(`does not count for \`${middle}\`. You asked for this unit`);
  expect(await statesOf(s)).toEqual(['landed', waits, waits]);
  expect(s.check(top).title).toContain('waits for 1 unit');
  expect((await s.unit(top)).statements).toEqual([signed]);

  expect(await s.say('second', s.approval('second', signed))).toMatch(new RegExp(`${top}\`. You are not among`));
  expect([await statesOf(s), s.pr.head()]).toEqual([['landed', 'landed', 'landed'], signed.candidate]);
  const signers = join(s.dir, 'signers');
  writeFileSync(signers, ['reviewer', 'second'].map((who) => `${who} ${s.keys[who].line}\n`).join(''));
  const verified = await s.cli(['verify', `${base}..${s.pr.head()}`, '--all', '--allowed-signers', signers], {
    cwd: s.repo.dir,
  });
  expect(verified.exitCode).toBe(0);
});

test("an owner's signature on an expired statement does not count beside another owner's for the stack", async () => {
  const owners = { CODEOWNERS: '* @second\n/a.txt @reviewer\n' };
  const s = await stackScene({ reviewers: ['codeowners'], expires: '20m' }, owners);
  const first = await add(s, '/agent both go');
  await s.approve('reviewer', first);
  s.clock.aheadMs += 15 * 60_000;
  const top = await add(s, '/agent two go');
  const signature = s.approval('second', s.statement(top));
  s.clock.aheadMs += 6 * 60_000;
  await s.say('second', signature);
  expect(await statesOf(s)).toEqual([waits, waits]);

  await s.approve('reviewer', first);
  await eventually(async () => expect(await statesOf(s)).toEqual(['landed', 'landed']));
});

test('a covering approval is void once it is edited, or its own unit is rejected, and its signer is told', async () => {
  const s = await stackScene({ quorum: 2, signature: 'optional' });
  const [first, top] = [await add(s, '/agent fix it'), await add(s, '/agent two go')];
  const unsigned = `/agent approve ${top} ${s.statement(top).candidate}`;
  const remark = await s.pr.comment('reviewer', unsigned);
  expect(await s.after(remark)).toBeUndefined();
  await s.after(remark.edit('No.'));
  expect(await s.unit(first)).toMatchObject({ approvals: [], voided: [{ reason: 'edited' }] });

  await s.approve('reviewer', top);
  expect(await s.say('owner', `/agent reject ${top}`)).toMatch(/^@reviewer .*no longer counts.*whole stack/);
  await s.approve('second', first);
  expect(await statesOf(s)).toEqual([waits, 'rejected']);
});

test('a push voids a signature on a stack, with one reply', async () => {
  const s = await stackScene({ quorum: 2 });
  await add(s, '/agent fix it');
  const top = await add(s, '/agent two go');
  await s.approve('reviewer', top);
  expect(await s.after(s.pr.push({ 'more.md': 'more' }))).toMatch(/^@reviewer .*no longer counts/);
});

test('a failure between two journals loses no approval, and records none twice', async () => {
  const s = await stackScene({ quorum: 2 });
  const [first, top] = [await add(s, '/agent fix it'), await add(s, '/agent two go')];
  const approvals = async () => [(await s.unit(first)).approvals.length, (await s.unit(top)).approvals.length];
  s.allowError('step will be tried again');
  // The store refuses the higher unit's next event, as if the App had crashed just before it.
  const { db } = s.store();
  const { seq } = (await s.units()).at(-1);
  await sql.raw(`create unique index crash on units (pr) where id = '${first}' or seq > ${seq}`).execute(db);
  await s.pr.comment('reviewer', s.approval('reviewer', s.statement(top)));
  await eventually(async () =>
    expect(await db.selectFrom('deliveries').select('id').where('failures', '>', 0).execute()).toHaveLength(1),
  );
  expect(await approvals()).toEqual([1, 0]);
  await sql`drop index crash`.execute(db);
  await s.pass(60_000);
  expect([await approvals(), s.unread()]).toEqual([[1, 1], []]);
  expect(await s.approve('second', top)).toBeUndefined();
  expect(await statesOf(s)).toEqual(['landed', 'landed']);
});
