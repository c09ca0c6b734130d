import { expect, test } from 'vitest';
import { fix, scene } from '../support/scene.ts';

/** Runs `first`, and in a revision `again`. */
const twoFaced = (first, again) => ({ ...fix, run: `if test -e begun; then ${again}; else touch begun; ${first}; fi` });

test('work that ran out of time can be revised', async () => {
  // The revision and its checks must fit into the same time, on a busy machine too.
  const profile = { ...twoFaced('sleep 60', fix.run), budget: { minutes: 0.2 } };
  const s = await scene({ policy: { profiles: { fix: profile } } });
  const unit = await s.ask();
  expect(await s.unit(unit)).toMatchObject({ state: 'unverified', manifest: { outcome: 'timed-out' } });
  expect(s.check().summary).toContain(`/agent revise ${unit}`);
  await s.say('author', '/agent revise go on');
  await s.approve();
  expect(await s.repo.git('diff', '--name-only', `${s.pr.head()}~`, s.pr.head())).toBe('begun\nsrc/answer.txt');
});

test.each([
  ['fails its checks', 'echo broken > src/answer.txt', 'unit'],
  ['crashes', 'exit 3', 'status 3'],
  [
    'undoes everything',
    'rm begun; git checkout -q HEAD~ -- src 2>/dev/null || echo broken > src/answer.txt',
    'took back the whole change',
  ],
  ['is unsafe', 'ln -s /etc/passwd link', 'link'],
])('after a revision that %s, the verified candidate is offered again', async (_what, again, says) => {
  const s = await scene({ policy: { profiles: { fix: twoFaced(fix.run, again) } } });
  const unit = await s.ask();
  const [before, signedBefore] = [s.statement(), s.approval('reviewer')];
  await s.say('author', '/agent revise make it nicer');
  expect(s.check().summary).toMatch(new RegExp(`The revision failed, so this is the change from before it.*${says}`));
  expect(s.statement()).toMatchObject({ candidate: before.candidate, packet: before.packet });
  expect(await s.say('reviewer', signedBefore)).toBeDefined();
  await s.say('author', '/agent revise once more');
  await s.approve();
  expect([await s.state(unit), s.pr.head()]).toEqual(['landed', before.candidate]);
});
