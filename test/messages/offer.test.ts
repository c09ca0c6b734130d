import { readFileSync } from 'node:fs';
import MarkdownIt from 'markdown-it';
import { expect, test } from 'vitest';
import { blockQuote } from '../../src/messages/markdown/markup.ts';
import { renderCheck } from '../../src/messages/unit/check.ts';
import { hiddenIn } from '../../src/messages/unit/hidden.ts';
import { greeting } from '../../src/messages/unit/notices.ts';
import { questionLine } from '../../src/messages/unit/question.ts';
import { renderCheckAsComment, renderStatus } from '../../src/messages/unit/status.ts';
import { storyOf } from '../../src/messages/unit/story.ts';
import { statementsIn } from '../../src/unit/statement.ts';
import { history } from '../support/history.ts';
import { scenes } from './scenes.ts';

const parser = new MarkdownIt({ html: true });
const beforeFolds = (text) => text.split('<details>')[0];
const summaryOf = (view) => renderCheck(view, 'head').summary;
const renderings = [renderStatus, renderCheckAsComment, summaryOf];
const evidence = {
  concerns: [{ kind: 'tests-missing', message: 'A test is gone.' }],
  proof: { failsWithout: null },
  facts: [],
};
const job = (status) => [{ name: 'e2e', status, url: null }];
const withCi = () => history({ profile: { ci: true } });

const wordy = `Round totals to whole cents after the discount

The limit of 15% is a guess, since nothing in the repository names one. I could not run the browser tests here.

Rounding came before the discount, so that a total could end in a fraction of a cent. ${'It no longer does. '.repeat(20)}`;

test.each([
  ['a browser', { sign: 'https://countersign.example.com/units/1' }, 'Review and sign in your browser'],
  ['a terminal', {}, 'countersign approve'],
])('the ordinary comment has at most 70 words before its folds, and one way to sign: %s', (_, links, way) => {
  const view = history().offer({ lastMessage: wordy }).view();
  Object.assign(view.links, links);
  for (const render of [renderStatus, renderCheckAsComment]) {
    const open = beforeFolds(`${greeting(['author'], ['reviewer'])}\n\n${render(view)}`);
    const text = parser.render(open).replace(/<[^>]+>/g, '');
    expect(text.split(/\s+/).filter((word) => /[\p{L}\p{N}]/u.test(word)).length).toBeLessThanOrEqual(70);
    expect(open.match(/in your browser|countersign approve|\/agent approve|printf/g)).toHaveLength(1);
    expect(open).toContain(way);
    expect(open).toMatch(/continued below.*is a guess.*browser tests here\.\n\n✍️/s);
    expect(render(view)).toMatch(/The rest of what the agent says<\/summary>\s+> Rounding came before/);
  }
});

test('the README quotes the comment up to its folds, with links into the manual', () => {
  const view = history()
    .offer({
      lastMessage: 'Round totals to whole cents\n\n`total` now rounds once, after the discount. I added a test.',
    })
    .view();
  view.links.sign = 'https://countersign.example.com/units/1';
  const withoutTargets = (text) => text.replace(/\]\([^)]+\)/g, ']');
  const readme = readFileSync(new URL('../../README.md', import.meta.url), 'utf8');
  const [quoted] = /(^>.*\n)+/m.exec(readme) ?? [''];
  expect(withoutTargets(quoted).trim()).toBe(withoutTargets(blockQuote(beforeFolds(renderStatus(view)).trim())));
});

test('the subject, the account, concerns and the way to sign come in that order', () => {
  const view = history().offer({ evidence }).view();
  for (const render of renderings)
    expect(beforeFolds(render(view))).toMatch(
      /^The agent says:\s+> \*\*Round totals.*rounds once.*A test is gone.*countersign approve/s,
    );
});

test.each([
  ['A line that was\nonly wrapped. '.repeat(9), /only wrapped\.$/],
  [`${'Quite '.repeat(50)}long. Next.`, /Quite long\.$/],
  ['Short.\n\n```\ncode. More.\n```', /> Short\.$/],
  ['これは推測です。'.repeat(40), /です。$/],
  ['word '.repeat(200), /\*\*Subject\*\*$/],
])('the account %# is cut where a sentence ends, and says so', (text, end) => {
  const [start] = renderStatus(
    history()
      .offer({ lastMessage: `Subject\n\n${text}` })
      .view(),
  ).split('\n\n✍️');
  expect(start).toMatch(end);
  expect(start).toContain('(continued below)');
});

test('a caveat at the end of a long account stands before the folds, and its end is never cut', () => {
  const shown = (render, end) =>
    render(
      history()
        .offer({ lastMessage: `Subject\n\n${'- Checked a caller.\n'.repeat(400)}\n${end}` })
        .view(),
    );
  for (const render of renderings) {
    expect(beforeFolds(shown(render, 'All is well. The limit of 7\nis a guess. Bye.'))).toMatch(
      /> … The limit of 7 is a guess\.\n\n/,
    );
    expect(shown(render, 'Die Zahl ist geraten.')).toMatch(/is cut\)\s+It ends:\s+> Die Zahl ist geraten\./);
    expect(beforeFolds(shown(render, '```\nlet guess;\n```'))).not.toContain('guess');
  }
});

test.each([
  ['The revision failed', { failedRevision: { manifest: null } }],
  ['An earlier revision failed', { followsFailure: true }],
])('a terminal is told: %s', (said, setback) => {
  const view = history().offer().view();
  view.unit = { ...view.unit, ...setback };
  expect(String(hiddenIn(summaryOf(view), 'skipped'))).toContain(said);
});

test.each(['<details>', '</details>', '<!--', '```', '@everyone', '✍️ **Landed**', '/agent approve 3k9x2m7q1a'])(
  "an agent's %s stays quoted text",
  (text) => {
    const lastMessage = `${text} Subject\n\n${text}\nStart.\n\n${'More. '.repeat(40)}\n\n${text}`;
    const outline = (markdown) =>
      parser.parse(markdown, {}).flatMap(({ level, type, content }) => (level === 0 ? `${type} ${content}` : []));
    for (const render of renderings) {
      const shown = render(history().offer({ lastMessage }).view());
      expect(outline(shown)).toEqual(outline(render(history().offer({ lastMessage: wordy }).view())));
      expect(parser.render(shown).replace(/<code.*?<\/code>/gs, '')).not.toMatch(/@everyone|<!--|^\/agent/m);
    }
  },
);

test("a command's output is no account, so its request leads", () => {
  const view = history({ profile: { agent: 'command', run: 'make' } })
    .offer({ lastMessage: 'cc -o a a.c' })
    .view();
  expect(renderStatus(view)).toMatch(/^\*\*author\*\* .*\s+> Totals come out/);
  expect(renderStatus(view)).not.toContain('cc -o');
  expect(summaryOf(view)).toContain('cc -o');
});

test('an account with no end to its first sentence still leads, and is whole in the fold', () => {
  const view = history()
    .offer({ lastMessage: `${'word '.repeat(100)}guess` })
    .view();
  expect(renderStatus(view)).toMatch(/^The agent says \(continued below\):\s+> word .*…\n.*<details>.*word guess/s);
});

test.each([
  [{ merge: { other: 'a', from: 'main', onto: 'discounts' } }, /^\*\*Merge `main` into `discounts`\*\*/],
  [{ adopts: { commits: [{ commit: 'a', subject: 'Round once' }], later: 0 } }, /^> - Round once$/m],
])('with no account, %j is named before the title', (fields, name) => {
  const view = history().offer({ lastMessage: '' }).view();
  expect(renderStatus({ ...view, packet: { ...view.packet, ...fields } }).split('✍️')[0]).toMatch(name);
});

test('on an issue the diff and the statement are folded, and programs still find all', () => {
  const view = history().offer({ evidence }).view();
  const comment = renderCheckAsComment(view);
  expect(comment.replace(/<details>.*?<\/details>/gs, '')).not.toMatch(/diff --git|printf/);
  expect(comment).toContain('diff --git');
  expect(statementsIn(comment)).toEqual(view.unit.statements);
  expect(JSON.parse(hiddenIn(comment, 'evidence'))).toEqual(evidence);
});

test.each([
  [job('passed'), 'checks passed'],
  [job('failed'), 'but CI failed'],
  [job('cancelled'), 'checks passed, but CI was cancelled'],
  [job('pending'), 'checks passed, but CI is still running'],
  [[], 'checks passed, but CI has not reported'],
])('with the CI results %j the title ends in "%s"', (ci, verdict) => {
  expect(storyOf(withCi().offer().view({ ci })).title).toBe(`Ready to sign: 2 files (+5 −1), ${verdict}`);
});

test('a job that was failing is named, unless it is among the checks or has run on the change', () => {
  const lead = (name, ci = []) => {
    const view = history().offer().view({ ci });
    return storyOf({ ...view, packet: { ...view.packet, context: { failingChecks: [{ name }] } } }).lead;
  };
  expect(lead('e2e')).toContain('not among its checks:** `e2e`');
  expect(lead('unit') + lead('e2e', job('passed'))).not.toContain('CI');
});

test.each([
  ['approved', (unit) => unit],
  ['landed', (unit) => unit.land()],
  ['handed over', (unit) => unit.handOver('fork', 'Permission denied')],
])('concerns and failed CI stay once a change is %s', (_, then) => {
  const view = then(withCi().offer({ evidence }).approve()).view({ ci: job('failed') });
  expect(storyOf(view).title).toMatch(/ \(1 concern, CI failed\)$/);
  for (const text of [storyOf(view).lead, ...renderings.map((render) => beforeFolds(render(view)))])
    expect(text).toMatch(/A test is gone.*CI failed:\*\* `e2e`/s);
});

test("a stack's title speaks for every commit that would land", () => {
  const lower = withCi()
    .offer({ evidence })
    .view({ ci: job('failed') });
  const title = (landed) =>
    storyOf(
      history()
        .offer()
        .view({ beneath: [{ unit: '0aaaaaaaaa', commit: 'a', landed, view: lower }] }),
    ).title;
  expect(title(false)).toBe('Ready to sign, with 1 concern: a stack of 2 commits, but CI failed');
  expect(title(true)).toBe('Ready to sign: 2 files (+5 −1), checks passed');
});

test('no heading or fold is empty', () => {
  const silent = history().offer({ evidence: { ...evidence, concerns: [] }, lastMessage: '' });
  for (const view of [silent.view(), ...Object.values(scenes).map((scene) => scene())])
    for (const render of renderings)
      expect(render(view)).not.toMatch(/^### .*\s+(### |---|<\/details>)|<\/summary>\s+<\/details>|\n\n\n/m);
});

test('a plan on one line has no marks of Markdown', () => {
  expect(questionLine('## Plan\n\n- Edit `__init__.py`.\n- **Test** it.')).toBe('Plan: Edit `__init__.py`. Test it.');
});
