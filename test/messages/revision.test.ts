import { expect, test } from 'vitest';
import { sinceView, toldSince } from '../../src/messages/unit/revision.ts';
import { change, commitId, history } from '../support/history.ts';
import { textOf } from '../support/pages.ts';
import { conversation, site } from './page-site.ts';
import { revised } from './scenes.ts';

const version = (name, fields = {}) => ({ change: change({ commit: commitId(name), patchId: name, ...fields }) });
const failed = (name) => ({ ...version(name), outcome: 'verify-failed', checks: [] });
const revise = (unit) => unit.succeed('revise', { by: 'author', feedback: 'More.' });
const before = ({ unit }) => unit.versionBefore?.change.patchId;
const secret = { type: 'candidate-refused', refusal: { kind: 'secret', message: 'A key' } };

test('the version before is the last that was offered, or else the last that failed', () => {
  const asked = { ...version('partial'), outcome: 'asked', question: { kind: 'question', text: 'Which?' }, checks: [] };
  const answer = (unit) => unit.start().finish(asked).tell('This.').succeed('revise', { by: 'author', takes: 1 });
  expect(before(answer(history()))).toBeUndefined();
  expect(before(answer(revise(history().offer(version('one')))))).toBe('one');
  const twice = () => revise(history().offer(version('one'))).offer(version('two'));
  expect(before(revise(twice()))).toBe('two');
  expect(before(twice().goStale().succeed('refresh'))).toBe('one');
  expect(before(revise(twice().goStale().succeed('refresh').start().finish(failed('three'))))).toBe('two');
  expect(
    before(
      revise(
        revise(history().start().finish(failed('one')))
          .start()
          .finish(failed('two')),
      ),
    ),
  ).toBe('two');
});

test('a version with a refused secret is compared with nothing, and no round shows its words', async () => {
  const leaky = { ...version('leaky'), lastMessage: 'The key is hunter2.', transcript: change().patch };
  expect(before(revise(history().offer(leaky).add(secret)))).toBeUndefined();
  const unit = revise(
    revise(history().offer(version('one')))
      .start()
      .finish(leaky)
      .add(secret),
  );
  expect(before(unit)).toBe('one');
  const served = site(unit, { transcript: conversation('hunter2') });
  expect(await served.text()).toMatch(/Round 2.*left out, because it may hold a secret/s);
  expect(await served.text()).not.toContain('hunter2');
  expect((await served.app.request(served.link().replace('?', '/rounds/2?'))).status).toBe(404);
});

test("an earlier round's transcript and cost are left out where the current one's are", async () => {
  const served = site(revised(), { transcript: conversation() });
  const transcript = async () => (await served.app.request(served.link().replace('?', '/rounds/1?'))).status;
  expect([await transcript(), await served.text()]).toEqual([200, expect.stringMatching(/Round 1.*\$0\.17/s)]);
  served.state.fields = { repository: { ...revised().view().repository, private: false } };
  expect(await transcript()).toBe(404);
  expect(textOf(await served.text())).not.toMatch(/\$0\.|Show this transcript/);
});

test('a revision that was stored with no comparison says what its file lists tell', () => {
  const since = (next) => toldSince(revise(history().offer(version('one'))).offer(next).unit).text;
  expect(since(version('one'))).toBe('Nothing changed since the version before.');
  expect(since(version('two', { files: change().files.slice(0, 1) }))).toMatch(
    /no diff between them was recorded.*No longer in the change: "test\/rounding.test.js"/,
  );
});

test("the base's images do not pass for those of the version before", () => {
  const view = revised().view();
  view.unit.manifest.change.images = [{ path: 'src/cart.js', before: null, after: null }];
  expect(sinceView(view).unit.manifest.change.images).toBeUndefined();
});
