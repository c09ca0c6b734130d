import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { renderPage } from '../../src/messages/page/page.ts';
import { standingOf } from '../../src/messages/page/standing.ts';
import { renderCheck } from '../../src/messages/unit/check.ts';
import { evidenceOf, wholeListsOf } from '../../src/messages/unit/concerns.ts';
import { openLog } from '../../src/runner/attempt/log.ts';
import { isFinal } from '../../src/unit/state.ts';
import { change, checkResult, history, startMs } from '../support/history.ts';
import { scratch } from '../support/scratch.ts';
import { conversation, site, stored, turn } from './page-site.ts';
import { pictured, scenes } from './scenes.ts';

test('a link opens its own unit, and no other token gets as far as loading one', async () => {
  const { app, link, state } = site(history().offer());
  const tokenOf = (url) => new URL(url).searchParams.get('token');
  const [expires, mac] = tokenOf(link()).split('.');
  const wrong = [
    '',
    'x',
    tokenOf(link({ unit: '9999999999' })),
    tokenOf(link({ key: randomBytes(32) })),
    `z${expires}.${mac}`,
    `${expires}.${mac.slice(1)}`,
    `${expires}.${mac.slice(1)}é`,
  ];
  for (const token of wrong)
    expect((await app.request(`/units/3k9x2m7q1a?token=${encodeURIComponent(token)}`)).status).toBe(404);
  expect(state.loads).toBe(0);
  expect((await app.request(link())).status).toBe(200);
  expect((await app.request(link({ unit: '9999999999' }))).status).toBe(404);
});

test('a skipped check is shown as neither passed nor failed', async () => {
  const skipped = { ...checkResult(), name: 'web', passed: false, skipped: true, exitCode: null };
  const page = await site(history().offer({ checks: [checkResult(), skipped] })).text();
  expect(page).toContain('1 check passed, 1 skipped');
  expect(page).toMatch(/– web(<\/b>)? skipped/);
});

test('a link stops working at the moment it expires, and says so', async () => {
  const { app, link, state, text } = site(history());
  state.nowMs = startMs + 59_999;
  expect((await app.request(link())).status).toBe(200);
  state.nowMs++;
  expect((await app.request(link())).status).toBe(410);
  expect(await text()).toContain('This link has expired');
});

test('no reply may be stored, framed or named in a referrer, or run any script but its own', async () => {
  const { app, link } = site(history());
  for (const url of [link(), '/units/3k9x2m7q1a']) {
    expect(Object.fromEntries((await app.request(url)).headers)).toMatchObject({
      'cache-control': 'no-store',
      'referrer-policy': 'no-referrer',
      'content-security-policy': expect.stringMatching(
        /^default-src 'none'; style-src 'sha256-[^']+'; script-src 'sha256-[^']+'; connect-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'$/,
      ),
    });
  }
});

test.each([
  [true, false, true],
  [false, false, false],
  [false, true, true],
])('private: %s, public details: %s, so transcript and cost shown: %s', async (isPrivate, publicDetails, shown) => {
  const repository = { ...history().view().repository, private: isPrivate };
  const usage = { inputTokens: 700, outputTokens: 77, costUsd: 0.08 };
  const progress = { phase: 'work', activity: 'Bash ls', usage, elapsedMs: 1, reconnecting: false };
  const pages = await Promise.all([
    site(history().offer({ notes: ['It reported 0.15 dollars.'] }), {
      fields: { repository },
      publicDetails,
      transcript: conversation(),
    }).text(),
    site(history().start(), { fields: { repository, progress }, publicDetails, activity: ['Bash ls'] }).text(),
  ]);
  const details = ['$0.17', '50,100', '0.15 dollars', 'run the tests first', '$0.08', '777 tokens', 'Bash ls'];
  expect(details.filter((detail) => pages.join().includes(detail))).toEqual(shown ? details : []);
  expect(pages[0]).toContain('tests 14, pass 14');
});

test("a stored transcript is read by its agent's adapter, and a log and a malformed event still show", async () => {
  const rest = stored((transcript) => {
    transcript.event(turn, '{"type":"assistant","message":7}');
    transcript.text({ ...turn, agent: 'command' }, 'stdout', 'formatted 3 files');
  });
  const page = await site(history().offer(), { transcript: Buffer.concat([conversation(), rest]) }).text();
  expect(page).toContain(
    '<li class="tool">Bash npm test <b class="bad">failed</b></li><li class="tool">Edit src/cart.js</li>',
  );
  expect(page).toContain('message&quot;:7');
  expect(page).toContain('<li class="turn">work · command</li><li class="output">formatted 3 files</li>');
});

test('a huge transcript shows in part, and so does the output of a check, and both say so', async () => {
  const transcript = stored((writer) => {
    for (let line = 0; line < 1000; line++) writer.text(turn, 'stdout', `${'語'.repeat(2000)} ${line}.`);
  });
  const page = await site(history().offer({ checks: [checkResult({ output: 'x'.repeat(8192) })] }), {
    transcript,
  }).text();
  for (const text of ['this is only its end', ' 999.', 'start of its output is cut']) expect(page).toContain(text);
  expect(page.length).toBeLessThan(1_000_000);
  expect(await site(history().offer()).text()).not.toContain('is cut');
});

test("a failed agent's output says where it is cut", async () => {
  const failure = { cause: 'The agent failed.', output: 'x'.repeat(8192) };
  const page = await site(history().start().finish({ outcome: 'agent-failed', failure })).text();
  expect(page).toMatch(/The end of the output.*start of its output is cut.*xxx/s);
});

const changing = (...paths) =>
  history().offer({
    change: change({ files: paths.map((path) => ({ path, status: 'modified', added: 1, removed: 1 })) }),
  });

test('a long diff is folded, and where it is cut it says so', async () => {
  const patch = `diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -0,0 +1,1000 @@\n${`+${'x'.repeat(1000)}\n`.repeat(1000)}`;
  const { app, text } = site(changing('a'), { fields: { patch } });
  const page = await text();
  expect(page).toContain('1 of 1 diffs is folded');
  expect(page).not.toContain('xxx');
  const [, path] = /class="load" href="([^"]+)"/.exec(page);
  expect(await (await app.request(path)).text()).toMatch(/This diff is cut after \d+ lines.*xxx/s);
  for (const wrong of [path.replace(/\?.*/, ''), path.replace('/0?', '/1?'), path.replace(/files\/./, 'files/x')])
    expect((await app.request(wrong)).status, wrong).toBe(404);
});

test('a diff stays with its own file, whatever its name and its lines look like', async () => {
  const patch = [
    'diff --git "a/say \\"hi\\"\\n.txt" "b/say \\"hi\\"\\n.txt"\n@@ -1 +1 @@\n--- a/other\n+++ b/x\rdiff --git a/run.sh b/run.sh\n',
    '\\ No newline at end of file\n',
    'diff --git a/run.sh b/run.sh\nold mode 100644\nnew mode 100755\n',
  ].join('');
  const page = await site(changing('say "hi"\n.txt', 'run.sh'), { fields: { patch } }).text();
  const [, first, second] = page.split('<details class="file"').map((part) => part.replace(/<[^>]*>/g, ''));
  for (const text of ['say &quot;hi&quot;␊.txt', '−-- a/other', '+++ b/x␍diff --git a/run.sh', 'No newline at end'])
    expect(first).toContain(text);
  expect(second).toContain('has mode 100755');
});

test("a revision's feedback is credited to whoever gave it", async () => {
  const page = await site(history().offer().succeed('revise', { by: 'second', feedback: 'Round down.' })).text();
  expect(page).toMatch(/<strong>second<\/strong> asked for this revision:.{0,40}Round down/s);
});

test("a signer's key is named as ssh-keygen names it", async () => {
  const file = `${scratch()}/key`;
  await execa('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-C', '', '-f', file]);
  const signature = { armoured: 'x', key: readFileSync(`${file}.pub`, 'utf8').trim() };
  const { stdout } = await execa('ssh-keygen', ['-l', '-f', file]);
  expect(await site(history().offer().approve('reviewer', { signature })).text()).toContain(stdout.split(' ')[1]);
});

test('every state renders with no stray value, and each that is open updates itself', async () => {
  const frame = { base: '', back: '/', signInUrl: '/sign-in', account: { login: 'reviewer', csrf: 'c' } };
  const reviewer = {
    access: 'write',
    person: { id: 1 },
    verdict: null,
    signing: { credentials: ['a'], challenges: ['b', 'c'] },
  };
  for (const [name, scene] of Object.entries(scenes)) {
    const view = scene();
    const details = { activity: [], transcript: null };
    const content = {
      frame,
      token: '',
      view,
      entries: [],
      rounds: [],
      details,
      reviewer,
      live: { on: true, version: 'v' },
    };
    const page = String(await renderPage(content)).replace(/<script>.*/s, '');
    expect(page, name).not.toMatch(/undefined|\[object |[>"]\s*(false|null|NaN)\b/);
    expect(/data-every="\d/.test(page), name).toBe(!isFinal(view.unit.state));
    const unfolded = page.replace(/<details id="[^"]*" class="destructive">.*?<\/details>/gs, '');
    expect(unfolded, `${name} takes two taps to end`).not.toMatch(/value="(cancel|reject)"|Sign: fail/);
    expect(page.includes('<textarea') && page.includes('http-equiv="refresh"'), name).toBe(false);
    const ids = [...page.matchAll(/ id="([^"]*)"/g)].map(([, id]) => id);
    expect([...new Set(ids)], name).toEqual(ids);
  }
});

const headings = {
  queued: /^Queued/,
  working: /^(Working|Revising|Refreshing|Taking in feedback)/,
  'awaiting approval': /^(Ready to|\d of \d approvals|Needs a code owner)/,
  approved: /^Approved/,
  'paused for a signature': /^Paused/,
  'frozen by a conflict': /^Frozen/,
  'awaiting an answer': /^The agent has a/,
  'held up': /^The agent cannot go on/,
  stale: /^Stale/,
  'push refused': /^GitHub refused the push/,
  landed: /^Landed/,
  'handed over': /someone else must push/,
  reported: /^(Reviewed|Answered)/,
  rejected: /^Rejected/,
};

test.each(Object.keys(scenes))('the badge and the heading of %s agree', (name) => {
  const { badge, title } = standingOf(scenes[name]());
  const label = String(badge).replace(/<[^>]*>/g, '');
  // The other badges stand over a heading that names the cause, which must claim no other state.
  if (label in headings) expect(title).toMatch(headings[label]);
  else expect(Object.values(headings).filter((heading) => heading.test(title))).toEqual([]);
});

test('pictures are neither shown nor served once GitHub has refused a secret in their change', async () => {
  const unit = history().start().finish(pictured());
  const { app, link, text } = site(unit);
  const url = link().replace('?', `/pictures/${pictured().pictures.shown[0].after.content.sha256}?`);
  expect((await app.request(url)).status).toBe(200);
  unit.add({ type: 'candidate-refused', refusal: { kind: 'secret', message: 'Example API Key' } });
  expect((await app.request(url)).status).toBe(404);
  expect(await text()).not.toContain('<img');
});

test('the page shows every list and text in full, and on GitHub a count leads there', async () => {
  const many = (name) => Array.from({ length: 24 }, (_, index) => `${name}${index}`);
  const findings = many('finding').map((name) => ({
    path: 'a.js',
    line: 1,
    severity: 'error',
    message: `${'Long. '.repeat(200)}${name}`,
  }));
  const concerns = [
    { kind: 'tests-missing', what: 'gone', tests: many('test') },
    ...many('concern').map((path) => ({ kind: 'not-covered', what: 'hollow', files: [path] })),
  ];
  const found = { concerns, facts: [], failsWithout: null };
  const log = openLog({}, () => {});
  log.note({ what: 'ignoredFiles', paths: many('ignored') });
  const unit = history().offer({
    critics: [{ profile: 'critic', review: { version: 1, verdict: 'comment', findings } }],
    evidence: evidenceOf(found),
    checks: many('check').map((name) => checkResult({ name })),
    notes: [...log.entries().notes, ...many('note')],
    refusedHosts: many('host'),
    lastMessage: `${'Long. '.repeat(2000)}account23`,
    wholeLists: [...wholeListsOf(found), ...log.wholeLists()],
  });
  const fields = { ci: many('job').map((name) => ({ name, status: 'failed', url: null })) };
  const page = await site(unit, { fields }).text();
  for (const name of ['finding', 'test', 'concern', 'ignored', 'check', 'note', 'host', 'account', 'job'])
    expect(page).toContain(`${name}23`);
  expect(page.match(/and \d+ more|rest is cut/g)).toEqual(Array(4).fill('and 21 more'));
  const repository = { ...unit.view().repository, private: false };
  expect(await site(unit, { fields: { repository } }).text()).not.toMatch(/ignored\d/);

  const view = unit.view(fields);
  const { summary } = renderCheck(view, 'head');
  expect(summary).toContain(`- and [16 more](${view.links.page})`);
  expect(summary).not.toMatch(/and \d+ more/);
});

test("the agent's account follows the request, before the way to sign and the diff", async () => {
  const page = await site(history().offer({ lastMessage: 'Round totals\n\nThe rate is a guess.' })).text();
  expect(page).toMatch(/id="request".*The rate is a guess.*id="next".*id="change"/s);
});

test('an agent that printed nothing gets no empty transcript', async () => {
  const page = (transcript) => site(history().offer(), { transcript }).text();
  expect(await page(conversation())).toContain('id="transcript"');
  expect(await page(stored((transcript) => transcript.event(turn, '{"type":"system"}')))).not.toContain(
    'id="transcript"',
  );
});
