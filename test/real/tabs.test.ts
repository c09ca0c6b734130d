/** @module-tag browser */
import { expect, onTestFinished, test } from 'vitest';
import { storedSpendLedger } from '../../src/store/spend.ts';
import { keepPicture, launchBrowser, sidewaysOverflow } from '../support/browser.ts';
import { pageScene } from '../support/pages.ts';

test("a phone searches and reads a day's spend, and its other tabs forget what was private once access ends", async () => {
  const s = await pageScene();
  const ended = await s.ask('/agent fix the confidential sum');
  await s.say('author', `/agent cancel ${ended}`);
  const waiting = await s.ask('/agent fix the confidential total');
  const [{ repo_id, installation }] = await s.units();
  const ledger = storedSpendLedger(
    s.store(),
    { unit: ended, repo_id, installation },
    { unit: {}, repository: {}, installation: {} },
  );
  await (await ledger.reserve({ usd: 1, tokens: 1 })).settle({ usd: 2.5, tokens: 1200 });

  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const context = await browser.newContext({ viewport: { width: 390, height: 844 } });
  async function open(path) {
    const tab = await context.newPage();
    await tab.goto(new URL(path, s.site).href);
    return tab;
  }
  const signIn = async (tab) => {
    await tab.getByRole('link', { name: 'Sign in with GitHub' }).click();
    await tab.getByRole('button', { name: 'Continue as reviewer' }).click();
    await tab.getByText('confidential').first().waitFor();
  };
  const forgets = (tab) =>
    expect.poll(() => tab.content().catch(() => 'confidential')).not.toMatch(/confidential|widgets/);
  const home = await open('/');
  await signIn(home);
  await home.getByText('Each day').click();
  await home.getByRole('row', { name: /^\d{4}-\d\d-\d\d \$2\.50$/ }).waitFor();
  await keepPicture(home, 'home-phone');
  await home.emulateMedia({ colorScheme: 'dark' });
  await home.getByRole('searchbox').fill('SUM @author');
  await home.getByRole('searchbox').press('Enter');
  await home.getByRole('heading', { name: 'Search results' }).waitFor();
  expect([await home.locator('.units a').allInnerTexts(), await sidewaysOverflow(home)]).toEqual([
    ['fix the confidential sum'],
    0,
  ]);
  await keepPicture(home, 'search-phone');

  const file = `/units/${waiting}/files/${s.statement(waiting).candidate}/0`;
  const tabs = [];
  for (const path of ['/', s.check(ended).detailsUrl, `/units/${waiting}?live=off`, file]) tabs.push(await open(path));
  await home.getByRole('button', { name: 'Sign out' }).click();
  for (const tab of tabs) await forgets(tab);
  await keepPicture(tabs[1], 'signed-out-phone');
  await home.goBack();
  await forgets(home);

  const [, endedTab, pausedTab] = tabs;
  await signIn(pausedTab);
  await endedTab.goto(`${s.site}/units/${ended}`);
  const fire = (tab, type) =>
    tab.evaluate((name) => dispatchEvent(new PageTransitionEvent(name, { persisted: true })), type);
  // Playwright turns the back button's cache off, so its events are sent by hand.
  await fire(pausedTab, 'pagehide');
  expect(await pausedTab.isVisible('h1')).toBe(false);
  await fire(pausedTab, 'pageshow');
  await pausedTab.getByText('confidential').first().waitFor();

  await endedTab.clock.install();
  await endedTab.reload();
  s.repo.setRole('reviewer', null);
  await s.pass(60_000);
  await fire(pausedTab, 'pageshow');
  await forgets(pausedTab);
  await endedTab.clock.runFor(30_000);
  await forgets(endedTab);
  expect(await endedTab.innerText('h1')).toBe('No such page');
});
