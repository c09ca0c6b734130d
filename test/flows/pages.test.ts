import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { passkeyChallenge } from '../../src/signing/passkey.ts';
import { storedSpendLedger } from '../../src/store/spend.ts';
import { statementLine } from '../../src/unit/statement.ts';
import { markedSleep } from '../support/marked-sleep.mjs';
import { fieldIn, httpVisitor, pageScene } from '../support/pages.ts';
import { softPasskey } from '../support/passkey.ts';
import { eventually, fix, policyFile } from '../support/scene.ts';

const enrol = (visitor, passkey) =>
  visitor.post('/passkeys/add', {
    credential: passkey.id,
    attestationObject: passkey.attestationObject.toString('base64'),
  });

const foldedDiffs = (html) => [...html.matchAll(/class="load" href="([^"]+)"/g)].map(([, path]) => path);

/** What the page's script adds to the form. */
const answer = (passkey, challenge, how = {}) => ({
  verb: 'sign',
  credential: passkey.id,
  ...Object.fromEntries(
    Object.entries(passkey.assert(challenge, how)).map(([name, bytes]) => [name, bytes.toString('base64')]),
  ),
});

test("only a reviewer's own passkey, used on this App's page with the user verified, lands a change", async () => {
  const s = await pageScene({ env: { LOG_LEVEL: 'trace' } });
  const { site, github, pr } = s;
  const id = await s.ask();
  const statement = s.statement();
  const line = statementLine(statement);
  for (const shown of [s.check().summary, s.status(id)])
    expect(shown).toContain(`[Review and sign in your browser](${s.check().detailsUrl})`);

  const [own, others] = [softPasskey(site), softPasskey(site)];
  const [reviewer, second, stranger] = await Promise.all(
    ['reviewer', 'second', 'stranger'].map((login) => httpVisitor(site).signIn(login)),
  );
  await Promise.all([enrol(reviewer, own), enrol(second, others)]);
  expect((await reviewer.get('/passkeys')).text).toContain('Does not count yet in acme/widgets');
  expect((await reviewer.get(`/units/${id}`)).text).toContain('None of your passkeys counts');
  github.user('reviewer').signingKeys.push(own.line);
  github.user('second').signingKeys.push(others.line);
  expect((await reviewer.get('/passkeys')).text).toContain('Counts in acme/widgets');

  const byHand = (armoured) => s.say('reviewer', `/agent approve ${id}\n\n${armoured}`);
  expect(await byHand(own.sign(line, { origin: 'https://localhost' }))).toContain("not on this App's own page");
  expect(await byHand(own.sign(line, { flags: 0b100 }))).toContain('did not confirm that you were there');

  const subject = fieldIn((await reviewer.get(`/units/${id}`)).html, 'subject');
  const form = (passkey, how = {}) => ({
    subject,
    nonce: statement.nonce,
    ...answer(passkey, passkeyChallenge(line), how),
  });
  const decide = `/units/${id}/decide`;
  const before = pr.comments().length;
  for (const [visitor, fields, status] of [
    [httpVisitor(site), form(own), 401],
    [reviewer, { ...form(own), csrf: '' }, 403],
    [reviewer, { ...form(own), csrf: second.csrf }, 403],
    [stranger, { verb: 'reject', subject }, 404],
    [reviewer, form(others), 400],
    [reviewer, { ...form(own), subject: 'earlier' }, 409],
    [reviewer, { ...form(own), signature: 'AAAA' }, 400],
    [reviewer, { verb: 'revise', subject, text: ' ' }, 400],
  ])
    expect((await visitor.post(decide, fields)).status, JSON.stringify(fields)).toBe(status);
  for (const path of ['/passkeys/add', '/passkeys/rename', '/passkeys/remove', '/sign-out'])
    expect((await reviewer.post(path, { csrf: '', credential: own.id })).status, path).toBe(403);
  expect(pr.comments()).toHaveLength(before);

  const verdictOn = async (fields) => {
    const { location } = await reviewer.post(decide, fields);
    await s.settled();
    return (await reviewer.get(location)).text;
  };
  expect(await verdictOn(form(own, { flags: 0b001 }))).toContain('The App refused. That does not count');
  // Knowing another's public key, anyone can enrol it.
  await enrol(reviewer, others);
  expect(await verdictOn(form(others))).toContain('not one of your signing keys');
  expect(pr.head()).toBe(statement.base);
  expect(await verdictOn(form(own))).toContain('Your approval counted. Landed');
  expect(pr.head()).toBe(statement.candidate);
  const posts = github.requests.filter(({ by, write }) => write && by !== github.app.bot.login);
  expect(posts.map(({ by, body }) => [by, body.body.split('\n')[0]])).toEqual(
    Array(3).fill(['reviewer', `/agent approve ${id}`]),
  );

  const stored = await s.store().db.selectFrom('sessions').selectAll().execute();
  const exposed = JSON.stringify([s.logs, reviewer.seen, stored, stored.map(({ sealed }) => atob(sealed))]);
  expect(github.signIns.tokens.size).toBe(3);
  for (const secret of [...github.signIns.tokens.keys(), github.signIns.clientSecret])
    expect(exposed).not.toContain(secret);
  expect(JSON.stringify([s.logs, stored])).not.toContain(reviewer.jar.get('countersign-session'));
});

test('a session shows what GitHub lets its owner read, outlives a restart, and ends', async () => {
  const sleeper = markedSleep();
  const s = await pageScene({
    policy: {
      profiles: { fix: { ...fix, run: 'echo fixed >> src/answer.txt' }, slow: { ...fix, run: sleeper.command } },
    },
    repository: { collaborators: { author: 'write', reviewer: 'write', second: 'write', reader: 'read' } },
    env: { COUNTERSIGN_REPOSITORY_DAILY_USD: '10' },
  });
  const { site, github } = s;
  const id = await s.ask('/agent fix the <b>answer');
  const [{ repo_id, installation }] = await s.units();
  const ledger = storedSpendLedger(
    s.store(),
    { unit: id, repo_id, installation },
    { unit: {}, repository: {}, installation: {} },
  );
  await (await ledger.reserve({ usd: 1, tokens: 1 })).settle({ usd: 2.5, tokens: 1200 });

  const reviewer = httpVisitor(site);
  expect((await reviewer.get(`/units/${id}`)).status).toBe(401);
  const callback = await reviewer.authorise('reviewer', '//example.org/');
  expect((await httpVisitor(site).get(callback)).status).toBe(400);
  const signedIn = await reviewer.get(callback);
  expect(new URL(signedIn.location).origin).toBe(site);
  expect(signedIn.headers.getSetCookie().at(-1)).toMatch(/Max-Age=2592000; Path=\/; HttpOnly; SameSite=Lax/);
  expect((await reviewer.get(await reviewer.authorise(''))).text).toContain('You did not authorise');
  const retryOf = ({ html }) => new URL(/class="button primary" href="([^"]+)"/.exec(html)[1]).searchParams.get('next');
  const link = `/units/${id}?token=t`;
  expect(retryOf(await reviewer.get(await reviewer.authorise('', link)))).toBe(link);
  expect(retryOf(await httpVisitor(site).get(await reviewer.authorise('reviewer', link)))).toBe(`/units/${id}`);
  expect(retryOf(await reviewer.get(await reviewer.authorise('', 'https://example.org/')))).toBe('/');
  await reviewer.signIn('reviewer');
  await s.stopApp();
  await s.startApp();

  const [author, reader, stranger] = await Promise.all(
    ['author', 'reader', 'stranger'].map((login) => httpVisitor(site).signIn(login)),
  );
  const home = (await reviewer.get('/')).text;
  for (const text of ['1 unit waits for your signature', 'the &lt;b&gt;answer', '$2.50 of $10.00 today'])
    expect(home).toContain(text);
  expect((await reviewer.get('/?state=landed')).text).toContain('No unit that you can see fits');
  expect((await reviewer.get('/?repo=acme/other')).html).not.toContain(id);
  expect((await reviewer.get('/?repo=ACME/widgets&state=open')).html).toContain(id);
  expect((await reviewer.get('/?state=constructor')).status).toBe(400);
  for (const visitor of [author, reader])
    expect((await visitor.get('/')).text).toMatch(/Nothing waits.*awaiting approval/);
  expect((await author.get(`/units/${id}`)).text).toContain('the policy wants someone else');
  expect((await reader.get(`/units/${id}`)).text).toContain('Deciding takes write access');
  expect((await reader.post(`/units/${id}/decide`, { verb: 'cancel' })).status).toBe(403);
  expect((await stranger.get('/')).html).not.toMatch(/widgets|&gt;answer<|2\.50/);
  for (const path of [`/units/${id}`, `/units/${id}/files/${s.statement().candidate}/0`])
    expect([(await stranger.get(path)).status, (await reader.get(path)).status]).toEqual([404, 200]);

  const decide = async (verb, text) => {
    const subject = fieldIn((await reviewer.get(`/units/${id}`)).html, 'subject');
    const { location } = await reviewer.post(`/units/${id}/decide`, { verb, subject, text });
    await s.settled();
    return (await reviewer.get(location)).text;
  };
  expect(await decide('revise', 'Say it twice.\r\n\r\nPlease.')).toMatch(
    /reviewer asked for this revision: Say it twice. Please.*done as you said/,
  );
  expect(await decide('reject', 'Not needed.')).toContain('reviewer rejected this unit. Nothing landed. Not needed.');
  expect((await reviewer.get('/?repo=acme/widgets')).html).toContain(`${id}`);
  s.clock.aheadMs += 10_000;
  expect((await reviewer.get('/')).html).toContain('fix</th><td>1</td><td>0</td><td>1</td><td>1</td>');

  await s.pr.comment('author', '/agent slow it');
  await eventually(() => expect(sleeper.running()).toHaveLength(1));
  const running = (await s.units()).at(-1).id;
  expect((await reviewer.get('/')).html).toContain(`id="running-${running}"`);
  const [cancelled, ended, spend] = await Promise.all([
    s.cli(['cancel', running, '--reason', 'Maintenance.']),
    s.cli(['cancel', id]),
    s.cli(['spend', '--json', '--repo', 'acme/widgets']),
  ]);
  expect([cancelled.exitCode, ended.exitCode, ended.stderr]).toEqual([
    0,
    1,
    expect.stringContaining('already ended as rejected'),
  ]);
  expect(JSON.parse(spend.stdout)).toEqual([
    { day: expect.any(String), repo: 'acme/widgets', usd: 2.5, tokens: 1200, capUsd: 10 },
  ]);
  await s.settled();
  expect(sleeper.running()).toEqual([]);
  expect(s.check(running)).toMatchObject({
    title: 'Cancelled by the operator',
    summary: expect.stringContaining('Maintenance.'),
  });

  const cookie = author.jar.get('countersign-session');
  await author.post('/sign-out');
  author.jar.set('countersign-session', cookie);
  expect((await author.get('/passkeys')).status).toBe(401);
  for (const [token, { user }] of github.signIns.tokens)
    if (user.login === 'reader') github.signIns.tokens.delete(token);
  await s.pass(5 * 60_000);
  expect((await reader.get(`/units/${id}`)).text).toContain('GitHub has ended your session');
  expect((await reviewer.get('/passkeys')).status).toBe(200);
  await s.pass(8 * 3600_000);
  const unknown = '/units/0000000000';
  for (const path of ['/', '/passkeys', `/units/${id}`, s.check(id).detailsUrl, `/units/${id}/files/a/0`, unknown])
    expect(await reviewer.get(path), path).toMatchObject({ status: 401, text: expect.stringContaining('has expired') });
  for (const visitor of [reviewer, httpVisitor(site)])
    expect((await visitor.get(unknown)).html.replaceAll('0000000000', id)).toBe(
      (await visitor.get(`/units/${id}`)).html,
    );
  const typed = { verb: 'revise', text: 'Keep </textarea> this.' };
  expect((await reviewer.post(`/units/${id}/decide`, typed)).text).toMatch(/has expired.*Keep &lt;.textarea&gt; this/);
});

test('a passkey opens a pull request from an issue, and lands a merge whose conflict and edits the page names', async () => {
  const run = 'seq 1 250000 > numbers.txt; echo fixed > src/answer.txt';
  const s = await pageScene({
    policy: { profiles: { fix, big: { ...fix, run } } },
    pull: { files: { 'src/answer.txt': 'ours\n' } },
  });
  const passkey = softPasskey(s.site);
  s.github.user('reviewer').signingKeys.push(passkey.line);
  const reviewer = await httpVisitor(s.site).signIn('reviewer');
  await enrol(reviewer, passkey);
  async function signLatest() {
    const { id } = (await s.units()).at(-1);
    const { html, text } = await reviewer.get(`/units/${id}`);
    const challenge = Buffer.from(/challenge&quot;:&quot;([\w-]+)/.exec(html)[1], 'base64url');
    const fields = { subject: fieldIn(html, 'subject'), nonce: fieldIn(html, 'nonce'), ...answer(passkey, challenge) };
    await reviewer.post(`/units/${id}/decide`, fields);
    await s.settled();
    return { html, text, unit: await s.unit(id) };
  }

  const issue = s.repo.openIssue({ author: 'author' });
  await s.say('author', '/agent fix it', issue);
  expect(issue.replies().at(-1).body).toContain('Review and sign in your browser');
  const opened = await signLatest();
  expect([opened.unit.state, opened.unit.acceptedApprovals[0].statement.action]).toEqual(['landed', 'open']);
  expect(opened.html).toContain(`href="${issue.url}"`);

  await s.repo.commit({ 'src/answer.txt': 'theirs\n', 'brought.txt': 'by the base\n' });
  await s.ask('/agent sync big');
  const merged = await signLatest();
  expect([merged.unit.state, merged.unit.acceptedApprovals[0].statement.action]).toEqual(['landed', 'merge']);
  expect(merged.text).toContain('Conflict in src/answer.txt: both sides edited it');
  expect(merged.text).not.toContain('brought.txt');
  // The stored patch ends before this file, so its diff comes from git.
  expect((await reviewer.get(foldedDiffs(merged.html).at(-1))).text).toMatch(/−ours.*−theirs.*\+fixed/);
});

test('the pages and the CLI show a question, and the page takes its answer and a correction', async () => {
  const sleeper = markedSleep();
  const run = `prompt=$(cat)
    case $prompt in
      *'In euros'*) ${fix.run} ;;
      *'Half up'*) ${sleeper.command} ;;
      *) printf 'Which <b>rounding</b>?\\n\\n- half up\\n- half even\\033[2J' > "$COUNTERSIGN_OUT/question.md" ;;
    esac`;
  const s = await pageScene({
    policy: { profiles: { fix: { ...fix, run } } },
    repository: { collaborators: { author: 'write', reviewer: 'write', second: 'write', reader: 'read' } },
    env: { COUNTERSIGN_METRICS_PORT: '0', COUNTERSIGN_METRICS_HOST: '127.0.0.1' },
  });
  await s.say('author', '/agent fix the totals');
  const [{ id }] = await s.units();
  const [author, reviewer, reader] = await Promise.all(
    ['author', 'reviewer', 'reader'].map((who) => httpVisitor(s.site).signIn(who)),
  );
  const question = { kind: 'question', text: expect.stringContaining('Which <b>rounding</b>?') };
  const [waited, timedOut, listed, shown] = await Promise.all([
    s.cli(['wait', id, '--until', 'awaiting-answer,final']),
    s.cli(['wait', id, '--until', 'landed', '--timeout', '1ms']),
    s.cli(['units', '--state', 'awaiting-answer']),
    s.cli(['show', id]),
  ]);
  for (const json of [waited.stdout, timedOut.stderr])
    expect(JSON.parse(json)).toMatchObject({ state: 'awaiting-answer', question });
  for (const { stdout } of [listed, shown]) {
    expect(stdout).toMatch(/awaiting-answer.*asks:\n {2}│ Which <b>rounding<\/b>\?.*│ - half even\nTo answer/s);
    expect(stdout).not.toContain('\x1b');
  }
  expect(await (await fetch(`${s.app().metricsUrl}/metrics`)).text()).toContain(
    'countersign_open_units{state="awaiting-answer"} 1',
  );
  expect((await author.get('/')).text).toMatch(/1 unit waits for your answer.*Which &lt;b&gt;rounding/);
  expect((await reviewer.get('/')).text).toMatch(/Nothing waits for your signature.*Waiting for an answer/);

  const [page, decide] = [`/units/${id}`, `/units/${id}/decide`];
  const { html, text } = await author.get(page);
  expect(text).toMatch(/in its own words: Which &lt;b&gt;rounding.*Your answer.*Send the answer.*Request/);
  expect((await reviewer.get(page)).text).toContain('Someone else must then sign the result.');
  expect((await reader.get(page)).text).not.toContain('Send the answer');
  const answering = { verb: 'revise', subject: fieldIn(html, 'subject'), text: 'Half up' };
  expect((await reader.post(decide, answering)).status).toBe(403);
  await author.post(decide, answering);
  await eventually(() => expect(sleeper.running()).toHaveLength(1));
  expect((await author.post(decide, answering)).status).toBe(409);

  const working = await author.get(page);
  expect(working.text).toContain('Correct the agent');
  const correcting = { verb: 'revise', subject: fieldIn(working.html, 'subject'), text: 'In euros' };
  const { location } = await author.post(decide, correcting);
  await s.settled();
  expect(await s.state(id)).toBe('awaiting-approval');
  expect((await author.get(location)).text).toMatch(
    /done as you said.*the agent asked: Which.*author answered: Half up.*author corrected the agent: In euros/,
  );
  expect(
    s.pr
      .comments()
      .filter(({ author }) => author === 'author')
      .at(-1).body,
  ).toBe(`/agent revise ${id}\n\nIn euros`);
  // The agent may finish while someone types a correction.
  expect((await author.post(decide, correcting)).status).toBe(303);
});

test('a pinned passkey counts, and a verdict says when a revision failed or an approval has lapsed', async () => {
  const profiles = { fix: { ...fix, run: `grep -q broken src/answer.txt && ${fix.run}` } };
  const approval = { quorum: 2, revisers: true, signature: 'optional' };
  const pinning = (keys) => ({ profiles, approval: { ...approval, keys } });
  const s = await pageScene({ policy: { profiles, approval } });
  const passkey = softPasskey(s.site);
  const [reviewer, second] = await Promise.all(['reviewer', 'second'].map((who) => httpVisitor(s.site).signIn(who)));
  await enrol(reviewer, passkey);
  const [line] = /reviewer: \[.*?\]/.exec((await reviewer.get('/passkeys')).text.replaceAll('&quot;', '"'));
  await s.repo.commit(policyFile(pinning({ ...parse(line), second: [s.keys.second.line] })));
  const id = await s.ask();
  expect((await reviewer.get('/passkeys')).text).toContain('Counts in acme/widgets');

  async function decide(visitor, fields) {
    const { html } = await visitor.get(`/units/${id}`);
    const hidden = { subject: fieldIn(html, 'subject'), nonce: fieldIn(html, 'nonce') };
    const { location } = await visitor.post(`/units/${id}/decide`, { ...hidden, ...fields });
    await s.settled();
    return async () => (await visitor.get(location)).text;
  }
  const sign = () => decide(reviewer, answer(passkey, passkeyChallenge(statementLine(s.statement()))));
  const signed = await sign();
  expect(await signed()).toContain('Your approval counted. 1 of 2');
  expect(await signed()).not.toContain('sign it, or say what is wrong');

  const revised = await decide(second, { verb: 'revise', text: 'Once more.' });
  expect(await revised()).toMatch(/Your decision ?The revision failed, so this is the change from before it/);
  expect(await signed()).toContain('Your approval no longer counts.');

  await sign();
  expect(await (await decide(second, { verb: 'approve' }))()).toContain('Your approval counted. Landed');
});

test("a unit's page and the passkeys' agree on a newly pinned key at once, even if the webhook is lost", async () => {
  const s = await pageScene();
  const passkey = softPasskey(s.site);
  const reviewer = await httpVisitor(s.site).signIn('reviewer');
  await enrol(reviewer, passkey);
  const id = await s.ask();
  const read = async (path) => (await reviewer.get(path)).text;
  expect(await read('/passkeys')).toContain('Does not count yet');
  expect(await read(`/units/${id}`)).toContain('None of your passkeys counts');
  s.github.webhooks.fate = () => 'lose';
  await s.after(s.repo.commit(policyFile({ approval: { keys: { reviewer: [passkey.line] } } })));
  s.github.webhooks.fate = undefined;
  expect(await read('/passkeys')).toContain('Counts in acme/widgets');
  expect(await read(`/units/${id}`)).toContain("The policy's keys for you have changed");
  await s.settled();
  expect(await s.state(id)).toBe('stale');
  await s.say('author', `/agent refresh ${id}`);
  expect(await read(`/units/${id}`)).toMatch(/Sign [0-9a-f]{7}/);
});

test('the page says what the check says, names and shows every file, and needs no GitHub for it', async () => {
  const run = [
    'echo fixed > src/answer.txt',
    'seq 1 250000 > package-lock.json',
    "printf '\\0\\1\\2' > 'black and white.png'",
    "printf 'caf\\350\\n' > latin.txt",
    "printf 'line\\r\\n' > dos.txt",
  ].join('; ');
  const s = await pageScene({
    policy: { approval: { reviewers: ['codeowners'] }, profiles: { fix: { ...fix, run, ci: true } } },
    files: {
      CODEOWNERS: '/src/ @reviewer\n/dos.txt @second\n',
      'latin.txt': Buffer.from('caf\xE9\n', 'latin1'),
      'dos.txt': 'line\n',
    },
  });
  const id = await s.ask();
  const visitor = await httpVisitor(s.site).signIn('second');
  const page = () => visitor.get(s.check().detailsUrl);
  await s.after(s.pr.addJob({ name: 'e2e', sha: s.statement().candidate }));
  await s.approve('reviewer');
  const { title, summary } = s.check();
  expect(title).toMatch(/^Needs a code owner: 5 files .*, but CI failed$/);
  expect(summary).toMatch(/\+caf‹0xE8›.*\+fixed.*diff --git a\/package-lock.json.*the rest is cut/s);

  const { html, text } = await page();
  expect(html).toContain(`<h1>${title}</h1>`);
  for (const shown of [
    'black and white.png new is binary',
    '−caf‹0xE9›',
    '+caf‹0xE8›',
    '+line␍',
    '+fixed',
    '1 of 4 diffs is folded',
    'Needs a code owner: @second',
  ])
    expect(text).toContain(shown);
  const [lockfile] = foldedDiffs(html);
  expect((await visitor.get(lockfile)).text).toMatch(/package-lock.json.*This diff is cut after/);

  // Nobody can say who may read it now, so only an App without sign-in still opens the link.
  s.github.intercept(({ path }) => (path.startsWith('/app') ? undefined : 503));
  s.clock.aheadMs += 5 * 60_000;
  expect([(await page()).status, (await visitor.get(`/units/${id}`)).status]).toEqual([503, 503]);
  await s.stopApp();
  await s.startApp({ GITHUB_CLIENT_ID: '', GITHUB_CLIENT_SECRET: '' });
  const offline = await page();
  expect([offline.status, offline.html]).toEqual([200, expect.stringContaining(`<h1>${title}</h1>`)]);
  expect(offline.text).toMatch(/GitHub is not answering.*\+line␍.*\+fixed.*transcript and the cost are left out/);
});

test.each([
  ['at once', undefined, 0],
  ['within a minute, if the webhook is lost', () => 'lose', 60_000],
])('a repository that is made public hides its transcripts from strangers %s', async (_when, fate, waitMs) => {
  const s = await pageScene();
  await s.ask();
  const shows = async (visitor) =>
    !(await visitor.get(s.check().detailsUrl)).text.includes('the transcript and the cost are left out');
  const stranger = httpVisitor(s.site);
  expect((await stranger.get(s.check().detailsUrl)).status).toBe(302);
  s.github.webhooks.fate = fate;
  await s.after(s.repo.makePublic());
  s.github.webhooks.fate = undefined;
  await s.pass(waitMs);
  expect([await shows(stranger), await shows(await httpVisitor(s.site).signIn('reviewer'))]).toEqual([false, true]);
  await s.approve();
  expect(await s.repo.readFile('src/answer.txt', 'topic')).toBe('fixed\n');
});

test("a private repository's link leads through sign-in, and opens only while GitHub lets its holder read", async () => {
  const s = await pageScene();
  await s.ask();
  const link = s.check().detailsUrl;
  const links = [link, link.replace('?', `/files/${s.statement().candidate}/0?`)];
  const statuses = (visitor) => Promise.all(links.map(async (one) => (await visitor.get(one)).status));
  const [anyone, second] = [httpVisitor(s.site), httpVisitor(s.site)];
  const stranger = await httpVisitor(s.site).signIn('stranger');
  for (const one of links) {
    const { pathname, searchParams } = new URL((await anyone.get(one)).location);
    expect(pathname).toBe('/sign-in');
    expect((await second.get(await second.authorise('second', searchParams.get('next')))).location).toBe(one);
  }
  expect((await anyone.get(link, { headers: { 'x-shown': 'earlier' } })).status).toBe(401);
  expect([await statuses(second), await statuses(stranger)].flat()).toEqual([200, 200, 404, 404]);
  s.repo.setRole('second', null);
  await s.pass(60_000);
  expect(await statuses(second)).toEqual([404, 404]);

  await s.after(s.repo.makePublic());
  expect(await statuses(anyone)).toEqual([200, 200]);
  expect((await anyone.get(link)).text).toContain('Sign in to sign this');
  expect((await stranger.get(link.split('?')[0])).status).toBe(200);
  await s.after(s.repo.makePrivate());
  expect([await statuses(anyone), await statuses(stranger)].flat()).toEqual([302, 302, 404, 404]);

  await s.after(s.repo.makePublic());
  s.github.intercept(() => 503);
  s.clock.aheadMs += 60_000;
  expect(await statuses(anyone)).toEqual([302, 302]);
});
