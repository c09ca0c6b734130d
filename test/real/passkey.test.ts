/** @module-tag browser */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { listen } from '../../src/web/http.ts';
import { keepPicture, launchBrowser, sidewaysOverflow } from '../support/browser.ts';
import { countersign } from '../support/cli.ts';
import { governedPolicy, testAndFinish, write } from '../support/governed.ts';
import { pageScene } from '../support/pages.ts';
import { softPasskey } from '../support/passkey.ts';
import { fix, policyFile, stacking } from '../support/scene.ts';

let browser;
beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(() => browser?.close());

/** A phone with a fingerprint reader, whose `getPublicKey()` throws as it does with some password managers. */
async function phone(options = {}) {
  const viewport = { width: 360, height: 740 };
  const context = await browser.newContext({ viewport, deviceScaleFactor: 2, ...options });
  onTestFinished(() => context.close());
  context.setDefaultTimeout(60_000);
  await context.addInitScript(() => {
    AuthenticatorAttestationResponse.prototype.getPublicKey = () => {
      throw new Error('Permission denied to access object');
    };
  });
  const page = await context.newPage();
  const complaints = [];
  page.on('pageerror', (error) => complaints.push(error.message));
  page.on('console', (message) => /Content Security/.test(message.text()) && complaints.push(message.text()));
  const devtools = await context.newCDPSession(page);
  await devtools.send('WebAuthn.enable');
  const { authenticatorId } = await devtools.send('WebAuthn.addVirtualAuthenticator', {
    options: {
      protocol: 'ctap2',
      transport: 'internal',
      hasResidentKey: true,
      hasUserVerification: true,
      isUserVerified: true,
    },
  });
  const spoil = (bits) => devtools.send('WebAuthn.setResponseOverrideBits', { authenticatorId, ...bits });
  const press = (name) => page.getByRole('button', { name }).or(page.getByRole('link', { name })).click();
  const sees = async (text, picture) => {
    await page.getByText(text).first().waitFor();
    expect(await sidewaysOverflow(page), text).toBe(0);
    await keepPicture(page, `${picture}-phone`);
  };
  const unfold = (name) => page.locator('summary', { hasText: name }).first().click();
  return { page, complaints, spoil, press, sees, unfold };
}

/** From a unit's link to its page again, with a passkey that counts. Returns the public key. */
async function enrol({ page, press, sees }, link) {
  await page.goto(link);
  await press('Continue as reviewer');
  await sees('make a passkey first', 'no-passkey');
  await press('Set up a passkey');
  await press('Make a passkey');
  await sees('Does not count yet', 'enrolled');
  const key = await page.locator('pre').first().innerText();
  const [tab] = await Promise.all([page.context().waitForEvent('page'), press('a new SSH key on GitHub')]);
  await tab.getByLabel('Key').fill(key);
  await tab.getByRole('button', { name: 'Add SSH key' }).click();
  await tab.getByText('The key is added').waitFor();
  await tab.close();
  await sees('✓ Counts', 'counts');
  await press('Back to unit');
  return key;
}

test('on a phone, a reviewer signs in, makes a passkey, and signs an action, a decision and a landing', async () => {
  const s = await pageScene({ policy: governedPolicy({ ask: ['write_file'] }, [write()], testAndFinish) });
  const id = await s.ask();
  const device = await phone();
  const { page, press, sees, spoil } = device;
  const key = await enrol(device, s.check().detailsUrl);
  await sees('Sign this action', 'blocked');

  const elsewhere = await listen({ host: '127.0.0.1', port: 0 }, () => {
    const form = `<form method="post" action="${s.site}/units/${id}/decide"><button name="verb" value="cancel">Win</button></form>`;
    return new Response(form, { headers: { 'content-type': 'text/html' } });
  });
  onTestFinished(async () => {
    await page.context().close();
    await elsewhere.close();
  });
  // Another port is the same site, so there the browser does send the cookie.
  for (const [host, refusal] of [
    ['127.0.0.1', 'You are not signed in'],
    ['localhost', 'That did not come from this page'],
  ]) {
    await page.goto(elsewhere.url.replace('127.0.0.1', host));
    await press('Win');
    await sees(refusal, 'forged');
  }
  await press('Open the page again');

  await spoil({ isBadUV: true });
  await press('Sign this action');
  await sees('did not confirm that you were there and who you are', 'refused');
  expect(await s.state(id)).toBe('blocked');
  await spoil({});
  await page.getByRole('button', { name: 'Sign this action' }).press('Enter');
  await s.settled();
  await page.getByRole('heading', { name: 'Ready to sign' }).waitFor();

  await press('Read it from the top');
  await page.getByRole('button', { name: /^Sign [0-9a-f]{7}/ }).waitFor();
  await s.repo.setRef(`refs/countersign/units/${id}/1`, s.repo.head('main'));
  await s.pass(31 * 60_000);
  await sees('has changed since you read this page', 'changed');
  expect(await page.getByRole('button', { name: /^Sign(:| [0-9a-f]{7})/ }).count()).toBe(0);
  await press('Read it from the top');
  await sees('Both sides', 'frozen');
  expect(await page.getByRole('button', { name: 'Sign: fail' }).count()).toBe(0);
  await press('Sign: go on');
  await page.getByRole('heading', { name: 'Ready to sign' }).waitFor();

  await press('Countersign');
  await sees('1 unit waits for your signature', 'home');
  await page.locator('#next a').click();
  await s.settled();
  const { candidate } = s.statement();
  await sees(`Sign ${candidate.slice(0, 7)}`, 'ready');
  await press(`Sign ${candidate.slice(0, 7)}`);
  await page.getByRole('heading', { name: /^Landed.*signed by reviewer/ }).waitFor();
  await sees('Your approval counted', 'landed');
  const verdict = await page.locator('.verdict').boundingBox();
  expect(verdict.y > 0 && verdict.y < 740, 'the verdict is in sight').toBe(true);
  expect([s.pr.head(), device.complaints]).toEqual([candidate, []]);

  await s.settled();
  const signers = join(s.dir, 'allowed_signers');
  writeFileSync(signers, `reviewer ${key}\n`);
  const verified = await s.cli(['verify', candidate, '--allowed-signers', signers], { cwd: s.repo.dir });
  expect(verified).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('1 passed') });
});

const viewport = { width: 390, height: 844 };
const signButton = /^Sign [0-9a-f]{7}/;

test('a new phone gets a named passkey from the Sign button, hears of an expiry before the touch, and signs a stack', async () => {
  const s = await pageScene({ policy: stacking });
  const [lower, top] = [await s.ask(), await s.ask()];
  const old = softPasskey(s.site);
  s.github.user('reviewer').signingKeys.push(old.line);
  // As 0.2.0 stored it, with no name.
  const row = { user_id: s.github.user('reviewer').id, id: old.id, key: old.line, created_at: 0 };
  await s.store().db.insertInto('passkeys').values(row).execute();
  const userAgent = 'Mozilla/5.0 (Linux; Android 10; K) Chrome/140.0.0.0 Mobile Safari/537.36';
  const { page, press, sees, unfold, complaints } = await phone({ viewport, userAgent });
  await page.goto(s.check(top).detailsUrl);
  await press('Cancel');
  await sees('You did not authorise', 'declined');
  await press('Sign in with GitHub');
  await press('Continue as reviewer');
  await press(signButton);
  await sees('No passkey answered', 'new-phone');
  expect(await page.getByText('Signed in as reviewer').isVisible()).toBe(true);
  await press('No passkey on this device');
  await sees('Name of the new passkey', 'new-passkey');
  await press('Make a passkey');
  await sees('Does not count yet', 'named');
  expect(await page.locator('h2').allInnerTexts()).toEqual(['Android', 'Passkey']);
  await unfold('Rename it');
  await page.getByLabel('New name').first().fill(' Work <b>phone ');
  const save = page.getByRole('button', { name: 'Save the name' });
  const place = await save.boundingBox();
  s.github.user('reviewer').signingKeys.push(await page.locator('pre').first().innerText());
  await page.getByText('Does not count yet').waitFor({ state: 'detached' });
  expect((await save.boundingBox()).y).toBeCloseTo(place.y, -0.5);
  await unfold('Remove it');
  await save.click();
  await sees('Work <b>phone', 'renamed');
  expect(await page.getByRole('button', { name: 'Remove this passkey' }).count()).toBe(0);
  await press('Back to unit');

  await press('Pause');
  await page.getByRole('link', { name: 'Resume' }).waitFor();
  await page.evaluate(() => {
    navigator.credentials.get = () => console.error('Content Security: a touch was asked for');
  });
  await s.pass(8 * 3600_000);
  await press(signButton);
  await sees('Your session has expired', 'expired');
  expect(await page.locator('nav a').allInnerTexts()).toEqual(['Countersign']);
  await press('Sign in with GitHub');
  await press('Continue as reviewer');
  await press('Resume');
  await press(/^Sign [0-9a-f]{7} and the 1 commit beneath it/);
  await page.getByRole('heading', { name: /^Landed/ }).waitFor();
  await s.settled();
  expect([await s.state(lower), await s.state(top), complaints]).toEqual(['landed', 'landed', []]);
});

test('a plan is agreed to on the page, no button moves after a push, and a draft is kept for its author alone', async () => {
  const run = `if [ $COUNTERSIGN_PHASE = plan ]; then echo Mend it > $COUNTERSIGN_OUT/plan.md; else ${fix.run}; fi`;
  const profiles = { fix, careful: { ...fix, run, phases: ['plan', 'work'], confirm: 'plan' } };
  const s = await pageScene({ policy: { profiles, approval: { revisers: true } } });
  await s.say('author', '/agent careful mend the answer');
  const [{ id }] = await s.units();
  const device = await phone({ viewport, colorScheme: 'dark' });
  const { page, press, sees, unfold } = device;
  const link = `${s.site}/units/${id}`;
  await page.goto(link);
  await press('Sign in with GitHub');
  await press('Continue as reviewer');
  await sees('Go ahead with this plan', 'plan');
  const plain = await phone({ viewport, javaScriptEnabled: false, storageState: await page.context().storageState() });
  await plain.page.goto(link);
  const cancel = plain.page.getByRole('button', { name: /cancel/i });
  expect(await cancel.count()).toBe(0);
  await plain.unfold('Cancel this unit');
  expect(await cancel.count()).toBe(1);
  await plain.page.locator('#revise-text').fill('Too late.');
  await press('Go ahead with this plan');
  await page.waitForURL(/posted/);
  await s.settled();
  await plain.press('Send to the agent');
  expect(await plain.page.getByLabel('What you wrote').inputValue()).toBe('Too late.');
  await keepPicture(plain.page, 'no-script');
  expect(await s.state(id)).toBe('awaiting-approval');
  await press('Sign out');
  await enrol(device, s.check().detailsUrl);

  const field = page.locator('#revise-text');
  const draft = 'Say it twice.\nPlease.';
  await unfold('Request changes');
  await field.fill(draft);
  const layout = () =>
    page.$$eval('#decide :is(button, summary, textarea)', (all) =>
      all.map((one) => [one.textContent, one.getBoundingClientRect().top]),
    );
  const before = await layout();
  await s.after(s.repo.commit({ 'pushed.txt': 'pushed\n' }, { branch: 'topic' }));
  await page.getByText('has changed since you read this page').waitFor();
  expect(await layout()).toEqual(before.map(([name, top]) => [name, expect.closeTo(top, -0.5)]));
  expect(await page.getByRole('button', { name: signButton }).isDisabled()).toBe(true);
  await keepPicture(page, 'pushed');
  await s.say('author', `/agent refresh ${id}`);
  await press('Read it from the top');
  await page.getByRole('button', { name: signButton, disabled: false }).waitFor();
  expect(await field.inputValue()).toBe(draft);

  await s.pass(8 * 3600_000);
  await press('Sign in with GitHub');
  await press('Continue as reviewer');
  expect(await field.inputValue()).toBe(draft);

  const unlock = s.github.intercept(({ write, path }) => (write && path.endsWith('/comments') ? 403 : undefined));
  await press('Send to the agent');
  await sees('GitHub refused your comment', 'not-posted');
  expect(await page.getByLabel('What you wrote').inputValue()).toBe(draft);
  unlock();
  await press('Open the page again');
  expect(await field.inputValue()).toBe(draft);

  s.github.webhooks.fate = () => 'lose';
  await s.after(s.repo.commit(policyFile()));
  s.github.webhooks.fate = undefined;
  await press('Send to the agent');
  await sees('The App refused', 'app-refused');
  expect(await field.inputValue()).toBe(draft);

  await page.context().clearCookies();
  await page.goto(s.check().detailsUrl);
  await press('Continue as second');
  await sees('Signed in as second', 'second');
  expect([await field.inputValue(), await page.evaluate(() => JSON.stringify(localStorage))]).toEqual([
    '',
    expect.not.stringContaining('twice'),
  ]);
  await unfold('Request changes');
  await field.fill(draft);
  await press('Sign out');
  await sees('Review and sign', 'signed-out');
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain('twice');
  expect(device.complaints).toEqual([]);
});

test('the demo leaves a unit that a newcomer can sign, and its links lead somewhere', async () => {
  const demo = countersign(['demo', '--keep']);
  onTestFinished(async () => {
    demo.kill();
    await demo;
  });
  const link = await new Promise((resolve, reject) => {
    demo.stdout.on('data', (chunk) => /(?<=Open )http:\S+/.exec(chunk)?.forEach(resolve));
    demo.then(({ stderr }) => reject(new Error(stderr)));
  });
  const device = await phone();
  const { page, press, sees } = device;
  await enrol(device, link);
  await sees('What your passkey signs', 'demo');
  await press(/^Sign [0-9a-f]{7}/);
  await page.getByRole('heading', { name: /^Landed/ }).waitFor();
  const links = await page.$$eval('#top a, #request a', (all) => all.map(({ href }) => href));
  expect(links.join()).toMatch(/\/pull\/2.*\/commit\//);
  for (const url of links) expect((await fetch(url)).status, url).toBe(200);
});
