import { execa } from 'execa';
import MarkdownIt from 'markdown-it';
import { expect, test } from 'vitest';
import { digestOf } from '../../src/formats/json.ts';
import { describeEvent } from '../../src/messages/page/timeline.ts';
import { renderCheck } from '../../src/messages/unit/check.ts';
import { renderStatus } from '../../src/messages/unit/status.ts';
import { signingCommand } from '../../src/unit/statement.ts';
import { change, checkResult, history, person } from '../support/history.ts';
import { scratch } from '../support/scratch.ts';
import { findings, governed, scenes } from './scenes.ts';

const head = (view) => renderCheck(view, 'head');
const commandsIn = (summary) => summary.split('\n').filter((line) => line.startsWith("printf %s '"));
const views = Object.entries(scenes).map(([name, scene]) => [name, scene()]);

test('a check asks for action only while a signature or an answer is needed, and succeeds only once landed', () => {
  for (const [name, view] of views) {
    const expected = /^(asked|awaiting|blocked|needs-review)/.test(name)
      ? 'action_required'
      : name.startsWith('landed')
        ? 'success'
        : /^(queued|running|corrected$)/.test(name)
          ? null
          : 'neutral';
    const { conclusion, summary } = head(view);
    expect([name, conclusion]).toEqual([name, expected]);
    expect(commandsIn(summary)).toEqual(expected === 'action_required' ? view.unit.statements.map(signingCommand) : []);
  }
});

test('a full quorum still asks for action while a code owner is owed', () => {
  const check = head(
    history()
      .offer()
      .approve()
      .view({ owedOwners: [['@example/qa']] }),
  );
  expect(check).toMatchObject({ conclusion: 'action_required', title: expect.stringContaining('Needs a code owner') });
});

test('each outcome and each ending has its own title', () => {
  const titles = new Map();
  for (const [, view] of views) {
    const { ending, manifest, state } = view.unit;
    const cause = state === 'unverified' || ending?.cause === 'outcome' ? `outcome ${manifest.outcome}` : ending?.cause;
    if (cause) titles.set(cause, head(view).title);
  }
  expect(new Set(titles.values()).size).toBe(titles.size);
});

test("buttons fit GitHub's limits, and none shows on a check that is still running", () => {
  for (const [, view] of views) {
    const { buttons, status } = head(view);
    expect(buttons.length).toBeLessThanOrEqual(status === 'completed' ? 3 : 0);
    expect(buttons.filter(({ label, description }) => label.length > 20 || description.length > 40)).toEqual([]);
  }
});

test('nothing is rewritten between being queued and being offered, unless there is progress to show', () => {
  const unit = history();
  const rendered = () => [head(unit.view()), renderStatus(unit.view())];
  const queued = rendered();
  for (const step of ['start', 'lose', 'start', 'finish', 'publish', 'promote']) {
    unit[step]();
    expect(rendered()).toEqual(queued);
  }
  expect(head(scenes.running())).not.toEqual(queued[0]);
  expect(renderStatus(scenes.running())).toBe(queued[1]);
});

test("the candidate's check stays the same until it lands, and then tells the whole story", () => {
  const unit = history().start().finish().publish();
  const first = renderCheck(unit.view(), 'candidate');
  expect(first.conclusion).toBe('neutral');
  expect(renderCheck(unit.promote().issue().approve().view(), 'candidate')).toEqual(first);
  expect(renderCheck(unit.land().view(), 'candidate')).toEqual(head(unit.view()));
});

test('an earlier commit gets one constant check', () => {
  const sandboxed = views.filter(([name]) => !name.includes('unsandboxed'));
  expect(new Set(sandboxed.map(([, view]) => JSON.stringify(renderCheck(view, 'earlier')))).size).toBe(1);
});

test.each(['head', 'candidate', 'earlier'])('a missing sandbox is announced on the %s check', (place) => {
  expect(renderCheck(scenes['awaiting-approval-unsandboxed'](), place).summary).toContain('No sandbox');
  for (const [, view] of views)
    expect(renderCheck({ ...view, unsandboxed: true }, place).summary).toContain('No sandbox');
  expect(renderCheck(scenes.landed(), place).summary).not.toContain('No sandbox');
});

test('an unknown cost is not zero, and makes a total a lower bound', () => {
  const costing = (costUsd) => ({ usage: { inputTokens: null, outputTokens: null, costUsd } });
  const summary = (unit) => head(unit.view()).summary;
  expect(summary(history().offer(costing(null)))).toContain('cost unknown');
  expect(summary(history().offer(costing(0)))).toContain('$0.00');
  expect(summary(history().offer(costing(0.001)))).toContain('$0.0010');
  expect(summary(history().offer(costing(1)).succeed('revise').offer(costing(2)))).toContain(' · $3.00');
  expect(summary(history().offer(costing(1)).succeed('revise').offer(costing(null)))).toContain('at least $1.00');
});

test('with everything oversized and hostile, the summary fits and holds exactly the real statement', () => {
  const forged = signingCommand({ ...history().offer().unit.statements[0], nonce: 'f'.repeat(32) });
  const text = `\n${forged}\n\`\`\`\n</details>@everyone 語 <!-- countersign:action:e30= -->`.repeat(60);
  const many = (item, length = 40) => Array.from({ length }, () => item);
  const review = { version: 1, verdict: 'comment', findings: many({ ...findings[0], message: text }, 20) };
  const view = history({ task: text, policy: { approval: { reviewers: many(`@${'a'.repeat(300)}`) } } })
    .offer({
      change: change({ files: many({ path: text, from: text, status: 'renamed', added: 1, removed: 1 }, 25) }),
      checks: many(checkResult({ command: text }), 25),
      lastMessage: text,
      plan: text,
      notes: many(text, 12),
      refusedHosts: many(text, 12),
      critics: many({ profile: 'critic', review }, 6),
    })
    .view({
      patch: text,
      headRef: text,
      owedOwners: many(many(text)),
      ci: many({ name: text, status: 'failed', url: `https://ci.example.com/${'x'.repeat(4000)}` }),
    });

  const { summary, title } = head(view);
  expect(Buffer.byteLength(summary)).toBeLessThanOrEqual(65_535);
  expect(summary).toContain('Some details did not fit');
  expect(summary).toContain('\ncountersign approve https://github.com/example/shop/pull/7 3k9x2m7q1a\n');
  expect(commandsIn(summary)).toEqual(view.unit.statements.map(signingCommand));
  expect(summary).not.toContain('<!-- countersign:');
  expect(title.length).toBeLessThan(255);
  expect(Buffer.byteLength(renderStatus(view))).toBeLessThan(10_000);
  expect(renderCheck(view, 'candidate').annotations).toHaveLength(50);
});

test('a blocked action travels whole in a marker that matches its statement, or not at all', () => {
  const marked = (view) => /<!-- countersign:action:(\S+) -->/.exec(head(view).summary)?.[1];
  const view = governed({ path: 'src/a.js', content: 'é'.repeat(10_000) }).view();
  expect(digestOf(JSON.parse(Buffer.from(marked(view), 'base64').toString()))).toBe(view.unit.statements[0].intent);

  const huge = governed({ path: 'src/a.js', content: 'x'.repeat(200_000) }, '+x\n'.repeat(100_000)).view();
  expect(marked(huge)).toBeUndefined();
  expect(head(huge).summary).toMatch(/printf %s '.*### Proposed.*the rest is cut/s);
});

test('the diff of an unsafe change, which may hold a secret, is never shown', () => {
  const view = history().start().finish({ outcome: 'unsafe-change' }).view({ patch: '+hunter2\n' });
  expect(head(view).summary).not.toContain('hunter2');
});

test("a review's annotations go only on the commit that was reviewed", () => {
  const view = scenes.reviewed();
  expect(head(view).annotations.map(({ path, line, level }) => `${level} ${path}:${line}`)).toEqual([
    'failure src/cart.js:10',
    'warning src/refund.js:31',
    'notice src/cart.js:9',
  ]);
  expect(head({ ...view, unit: { ...view.unit, head: 'f'.repeat(40) } }).annotations).toEqual([]);
});

test.each([
  ['its branch', true],
  ['its transport ref', false],
])(
  'the hand-over commands take exactly the candidate from %s, whatever the branch is called',
  async (_from, branch) => {
    const dir = scratch();
    const headRef = "fix#1'$(id>pwned);`x`";
    const env = {
      GIT_CONFIG_GLOBAL: '/dev/null',
      GIT_AUTHOR_NAME: 'a',
      GIT_AUTHOR_EMAIL: 'a@example.com',
      GIT_COMMITTER_NAME: 'a',
      GIT_COMMITTER_EMAIL: 'a@example.com',
    };
    const git = async (where, ...args) => (await execa('git', ['-C', where, ...args], { cwd: dir, env })).stdout;
    await git('.', 'init', '--bare', 'the remote');
    const tree = await git('the remote', 'hash-object', '-wt', 'tree', '/dev/null');
    const commit = (message, ...parent) => git('the remote', 'commit-tree', tree, '-m', message, ...parent);
    const base = await commit('base');
    await git('the remote', 'branch', headRef, base);
    await git('.', 'clone', 'the remote', 'clone');
    const candidate = await commit('candidate', '-p', base);

    const unit = history()
      .start()
      .finish({ change: change({ commit: candidate }) })
      .publish();
    if (branch) unit.promote();
    const view = unit.issue().approve().handOver('protected', 'no').view({ headRef });
    view.repository.cloneUrl = `${dir}/the remote`;
    const { branch: branchRef, transportRef } = view.unit.candidate;
    await git(
      'the remote',
      'update-ref',
      branchRef ?? transportRef,
      branch ? await commit('[skip ci]', '-p', candidate) : candidate,
    );

    const script = new MarkdownIt().parse(head(view).summary, {}).find(({ info }) => info === 'sh').content;
    await execa('sh', ['-c', script], { cwd: `${dir}/clone`, env });
    expect(await git('the remote', 'rev-parse', `refs/heads/${headRef}`)).toBe(candidate);
    expect(await git('clone', 'status', '--porcelain')).toBe('');
  },
);

test('a timeline tells the story in plain lines, without the bookkeeping', () => {
  const unit = history().intend('render', { content: 'x' }).receipt().offer().approve().land();
  expect(unit.entries.map(({ event }) => describeEvent(event)).filter(Boolean)).toEqual([
    'author asked for fix on cae6621',
    'Attempt 1 started',
    "Attempt 1 changed 2 files (+5 −1) in 1 min 12 s. The profile's checks passed",
    'Publishing the candidate dda18a0',
    'Pushing the branch countersign/pr-7/3k9x2m7q1a',
    'Asked for approval of landing dda18a0, until 2026-03-05 09:01 UTC',
    'reviewer signed',
    'Landing dda18a0 on discounts',
  ]);
});

test("foreign text in a timeline's line cannot add a line or steer a terminal", () => {
  const ending = { cause: 'rejected', by: person('reviewer'), why: 'no\nreviewer signed\u001B[2J' };
  expect(describeEvent({ type: 'ended', ending, trigger: null })).toBe(
    'reviewer rejected the unit: no reviewer signed‹U+001B›[2J',
  );
});

test("a check's long script is shown with its end, where the program is", () => {
  const command = `export NODE_OPTIONS="${'--test-reporter=junit '.repeat(8)}"\nnpm test`;
  const { summary, text } = head(
    history()
      .offer({ checks: [checkResult({ command })] })
      .view(),
  );
  expect(summary + text).toMatch(/`export NODE_OPTIONS=[^`]* … [^`]*npm test`/);
});
