import { expect, test } from 'vitest';
import { coveredCards } from '../../src/messages/page/covered.ts';
import { renderCheck } from '../../src/messages/unit/check.ts';
import { hiddenIn } from '../../src/messages/unit/hidden.ts';
import { renderStatus } from '../../src/messages/unit/status.ts';
import { statementsIn } from '../../src/unit/statement.ts';
import { change, commitId, history } from '../support/history.ts';

const concern = { kind: 'tests-missing', message: 'A test is gone.' };

/** A view whose statement covers `count` commits, each of which changes `files` files. */
function stackOf(count, files = 1) {
  const lower = (index) => {
    const view = history({ task: `Task ${index}.` })
      .offer()
      .view();
    const commit = commitId(`lower ${index}`);
    const paths = Array.from({ length: files }, (_, at) => `src/${'deep/'.repeat(20)}file-${index}-${at}.js`);
    view.unit.candidate.commit = commit;
    view.unit.manifest = {
      ...view.unit.manifest,
      change: change({ commit, files: paths.map((path) => ({ path, status: 'added', added: 1, removed: 0 })) }),
      evidence: { concerns: [concern], proof: { failsWithout: null }, facts: [] },
      replies: [{ thread: 't', path: 'a.js', line: 1, about: 'Why?', text: `Reply ${index}.`, fixed: true }],
    };
    const patch = `diff --git a/x b/x\n${`+line of ${index}\n`.repeat(files * 20)}`;
    return { unit: String(index).padStart(10, '0'), commit, landed: index === 0, view: { ...view, patch } };
  };
  const top = history().offer().view();
  const beneath = Array.from({ length: count }, (_, index) => lower(index));
  const { base, tree, packet, policy } = top.unit.statements[0];
  top.unit.statements[0].covers = beneath.map(({ unit, commit }) => ({
    unit,
    commit,
    parents: [base],
    tree,
    packet,
    policy,
  }));
  return { ...top, beneath };
}

test('the check and the comment show each covered commit with its own evidence, and say which has landed', () => {
  const view = stackOf(2);
  const { summary } = renderCheck(view, 'head');
  for (const text of [summary, renderStatus(view)]) {
    const sections = text.split(/^### /m).filter((one) => /^Commit [12] of 3/.test(one));
    expect(sections.map((one) => one.includes('landed already'))).toEqual([true, false]);
    for (const [index, one] of sections.entries()) {
      for (const shown of [
        '**author**',
        `Task ${index}.`,
        `file-${index}-0.js`,
        '`unit` passed',
        concern.message,
        `Reply ${index}.`,
      ])
        expect(one).toContain(shown);
      expect(one.includes(`+line of ${index}`)).toBe(text === summary);
    }
  }
  expect(JSON.parse(hiddenIn(summary, `commit:${view.beneath[1].commit}`))).toMatchObject({
    account: expect.stringMatching(/author asked for fix: Task 1.\n✓ unit passed/),
    evidence: { concerns: [concern] },
    replies: expect.stringContaining('Reply 1.'),
  });
});

test("the page has the agent's account of each covered commit", async () => {
  const view = stackOf(2);
  view.beneath[1].view.unit.manifest.lastMessage = 'The rate is a guess.';
  const [, card] = coveredCards({ frame: { base: '' }, token: '', view });
  expect(String(await card)).toMatch(/Task 1.*The agent says.*The rate is a guess/s);
});

test.each([
  [3, 400],
  [20, 1],
  [20, 400],
  [80, 30],
])('with %i commits of %i files beneath, the statement fits and nothing is left out silently', (count, files) => {
  const view = stackOf(count, files);
  const { summary } = renderCheck(view, 'head');
  expect(statementsIn(summary)).toEqual(view.unit.statements);
  for (const text of [summary, renderStatus(view)]) {
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(64_000);
    const [, unshown = ''] = /No room is left here for the evidence of (.*?)\.\*\*/.exec(text) ?? [];
    for (const [index, { commit, unit }] of view.beneath.entries()) {
      expect(text).toContain(`\`${commit.slice(0, 7)}\` of unit \`${unit}\``);
      const shown = text.split(/^### /m).find((one) => one.startsWith(`Commit ${index + 1} of`));
      if (!shown) expect(unshown).toMatch(new RegExp(`${commit.slice(0, 7)}|the commits beneath`));
      else expect(shown).toMatch(new RegExp(`file-${index}-${files - 1}\\.js|No room is left here to name`));
    }
  }
});
