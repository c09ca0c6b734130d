/** @module-tag browser */
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { listen } from '../../src/web/http.ts';
import { conversation, site } from '../messages/page-site.ts';
import { governed, pictured, progress } from '../messages/scenes.ts';
import { keepPicture, launchBrowser, sidewaysOverflow } from '../support/browser.ts';
import { change, checkResult, history } from '../support/history.ts';

let browser;
beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(() => browser?.close());

const phone = { viewport: { width: 360, height: 740 } };
const desk = { viewport: { width: 1180, height: 926 } };

async function visit(served, options = desk) {
  const server = await listen({ host: '127.0.0.1', port: 0 }, served.app.fetch);
  const page = await browser.newPage(options);
  onTestFinished(async () => {
    await page.close();
    await server.close();
  });
  const seen = { requests: [], complaints: [] };
  page.on('request', (request) => seen.requests.push(request.url()));
  page.on('console', (message) => seen.complaints.push(message.text()));
  const url = served.link({ publicUrl: server.url });
  await page.goto(url);
  return { page, url, ...seen };
}

function luminance(colour) {
  const [r, g, b] = colour.match(/[\d.]+/g).map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
}

test.each(['light', 'dark'])('a landed unit shows its whole story, legibly, in %s', async (colorScheme) => {
  const unit = history().offer().wait(540_000).approve().land();
  const { page, complaints } = await visit(site(unit, { transcript: conversation() }), { ...desk, colorScheme });
  await keepPicture(page, `landed-${colorScheme}`);

  expect(await page.innerText('h1')).toBe('Landed: 2 files (+5 −1), signed by reviewer');
  expect(await page.innerText('.facts')).toContain('$0.17');
  expect(await page.innerText('#change')).toContain('return Math.round(sum * (1 - discount));');
  expect(await page.innerText('#timeline')).toContain('reviewer signed');
  expect(await page.innerText('#signatures')).toContain('reviewer signed dda18a0');
  expect(await page.innerText('#transcript')).toContain('Bash npm test failed');
  expect(await page.innerText('#checks')).not.toContain('tests 14');
  await page.click('#checks summary');
  expect(await page.innerText('#checks')).toContain('tests 14, pass 14');

  const shade = async (selector, property) =>
    luminance(await page.$eval(selector, (element, name) => getComputedStyle(element)[name], property));
  const background = await shade('section', 'backgroundColor');
  expect(background > 0.5).toBe(colorScheme === 'light');
  for (const selector of ['h1', 'h2', 'a', 'time', '.state']) {
    const [darker, lighter] = [background, await shade(selector, 'color')].sort((a, b) => a - b);
    expect((lighter + 0.05) / (darker + 0.05), selector).toBeGreaterThan(4.5);
  }
  expect(complaints).toEqual([]);
});

const wideTable = ['Currency', '---', 'unrounded'].map((cell) => `|${`${cell}|`.repeat(14)}`).join('\n');

const output = `${'✔ passes\n'.repeat(100)}✖ ${'long '.repeat(60)}`;
const failing = {
  outcome: 'verify-failed',
  failure: { cause: 'The check unit failed.', output },
  checks: [checkResult({ passed: false, exitCode: 1, output })],
};

test.each([
  ['awaiting', () => history({ task: `Fix ${'x'.repeat(200)}` }).offer()],
  ['failed', () => history().start().finish(failing)],
  ['blocked', governed],
  [
    'signed',
    () =>
      history({ policy: { approval: { quorum: 2 } } })
        .offer({ lastMessage: wideTable })
        .approve(),
  ],
])('the %s page fits a phone', async (name, unit) => {
  const { page } = await visit(site(unit(), { transcript: conversation() }), phone);
  await keepPicture(page, `${name}-phone`);
  expect(await sidewaysOverflow(page)).toBe(0);
  expect(await page.isVisible('#next')).toBe(true);
  if (name === 'failed') {
    // Strict: the output is there once.
    const hiddenBelow = await page.getByText('✖ long').evaluate((box) => {
      const text = document.createRange();
      text.selectNodeContents(box);
      return text.getBoundingClientRect().bottom - box.getBoundingClientRect().bottom;
    });
    expect(hiddenBelow, 'the end of the output is in sight').toBeLessThan(1);
  }
  if (name !== 'signed') return;
  const top = async (selector) => (await page.locator(selector).boundingBox()).y;
  expect(await top('#signatures')).toBeLessThan(await top('#change'));
  expect((await page.locator('blockquote th').first().boundingBox()).height, 'no word is broken').toBeLessThan(40);
});

test('the live transcript follows the agent with scripts off, keeps its newest line in sight, and can be paused', async () => {
  const served = site(history().start(), { fields: { progress }, activity: ['Read src/cart.js'] });
  const { page } = await visit(served, { ...desk, javaScriptEnabled: false });
  served.state.activity = [...Array.from({ length: 80 }, (_, index) => `Read src/${index}.js`), 'Bash npm test'];
  const newest = page.getByText('Bash npm test');
  await newest.waitFor();
  await keepPicture(page, 'running');
  const [line, box] = [await newest.boundingBox(), await page.locator('.scroll').boundingBox()];
  expect(line.y).toBeLessThan(box.y + box.height);

  await page.getByRole('link', { name: 'Pause' }).click();
  await page.getByRole('link', { name: 'Resume' }).waitFor();
  expect(await page.locator('meta[http-equiv=refresh]').count()).toBe(0);
});

test('a page follows its unit through staleness, and keeps its place and the diff that was opened by keyboard', async () => {
  const paths = ['package-lock.json', 'src/long.js'];
  const files = paths.map((path) => ({ path, status: 'added', added: 150, removed: 0 }));
  const patch = paths
    .map((path) => `diff --git a/${path} b/${path}\n@@ -0,0 +1,150 @@\n${`+in ${path}\n`.repeat(150)}`)
    .join('');
  const unit = history()
    .offer({ change: change({ files }) })
    .goStale('policy');
  const { page, complaints } = await visit(site(unit, { fields: { patch } }), phone);
  expect(await page.innerText('#change')).toMatch(/src\/long.js.*package-lock.json.*in src\/long.js/s);
  expect(await page.innerText('#change')).not.toContain('in package-lock.json');
  await page.locator('summary', { hasText: 'package-lock.json' }).press('Enter');
  const line = page.getByText('in package-lock.json').nth(75);
  await line.scrollIntoViewIfNeeded();
  const before = await line.boundingBox();

  unit.end({ cause: 'closed' });
  await page.locator('.state', { hasText: 'cancelled' }).waitFor();
  expect(Math.abs((await line.boundingBox()).y - before.y)).toBeLessThan(2);
  expect(complaints).toEqual([]);
});

const source = [
  ' /** Rounds once,',
  '  * after the discount. */',
  ' export function total(items, discount = 0) {',
  '-  return sum(items, "net") * 1 + old(2); // Before.',
  '+  return sum(items, "gross") * 100 + round(2) ?? new Cart(); // After \u202E.',
  ' }',
].join('\n');

function manyFiles(names, fields = {}) {
  const files = names.map((path) => ({ path, status: 'modified', added: 1, removed: 1 }));
  const patch = names.map((path) => `diff --git a/${path} b/${path}\n@@ -1,5 +1,5 @@\n${source}\n`).join('');
  const task = 'Mend src/__init__.py and **/*.ts:\n  a*b*c is <T> :smile:\n\n- in `total`\n- in C:\\dir\\_x';
  const unit = history({ task }).offer({ change: change({ files }), ...fields });
  return { unit, served: site(unit, { fields: { patch } }) };
}

test('"Open all" loads the folded diffs, and what is open survives a reload and an update', async () => {
  const { unit, served } = manyFiles(['a.js', 'b.js', ...Array.from({ length: 6 }, (_, n) => `${n}.min.js`)]);
  const { page, requests, complaints } = await visit(served, phone);
  const shown = page.locator('.file[open] .diff');
  expect([await shown.count(), await page.innerText('.folds b')]).toEqual([2, '6 of 8 diffs are folded.']);
  await page.getByRole('button', { name: 'Open all' }).click();
  await shown.nth(7).waitFor();
  await page.locator('summary', { hasText: 'a.js' }).click();
  await page.getByText('1 of 8 diffs is folded.').waitFor();

  await page.reload();
  await shown.nth(6).waitFor();
  const loads = () => requests.filter((url) => url.includes('/files/')).length;
  const before = loads();
  unit.end({ cause: 'closed' });
  await page.locator('.state', { hasText: 'cancelled' }).waitFor();
  expect([await shown.count(), await page.innerText('.folds b')]).toEqual([7, '1 of 8 diffs is folded.']);
  expect([loads(), complaints]).toEqual([before, []]);
});

test.each(['light', 'dark'])('code is legible on every line, and controls fit a thumb, in %s', async (colorScheme) => {
  const { served } = manyFiles(['src/cart.js', 'cart.min.js']);
  const { page } = await visit(served, { viewport: { width: 390, height: 844 }, colorScheme });
  await keepPicture(page, `colours-${colorScheme}-phone`);
  const styles = (selector, property) =>
    page.$$eval(selector, (all, name) => [...new Set(all.map((one) => getComputedStyle(one)[name]))], property);
  const inks = await styles('.diff span:not(.u)', 'color');
  expect(inks).toHaveLength(5);
  for (const paper of await styles('.file, .added, .removed, mark', 'backgroundColor')) {
    for (const ink of inks) {
      const [darker, lighter] = [paper, ink].map(luminance).sort((a, b) => a - b);
      expect((lighter + 0.05) / (darker + 0.05), `${ink} on ${paper}`).toBeGreaterThan(4.5);
    }
  }
  // Only a link inside a sentence may be smaller.
  const small = await page.$$eval(':is(nav, .place, .files, #pause) a, button, summary', (all) =>
    all
      .filter((one) => one.checkVisibility() && Math.min(one.offsetWidth, one.offsetHeight) < 44)
      .map((one) => one.textContent),
  );
  expect(small).toEqual([]);
});

test('markup in foreign text shows as text, and loads and runs nothing', async () => {
  const text = '"></pre></title><img src=/leak id=injected><script>document.title="run"</script> ![x](/leak)';
  const unit = history({ task: text })
    .offer({
      change: change({ files: [{ path: text, status: 'added', added: 1, removed: 0 }] }),
      checks: [checkResult({ name: text, command: text, output: text })],
      agent: { name: text, model: text, version: null, conversation: 'c' },
      lastMessage: text,
      plan: text,
      notes: [text],
    })
    .approve(text, { signature: { armoured: text, key: text } })
    .land();
  const patch = `diff --git a/${text} b/${text}\n--- a/${text}\n+++ b/${text}\n@@ -1 +1 @@ ${text}\n-${text}a\n+${text}b\n`;
  const fields = { patch, headRef: text, ci: [{ name: text, status: 'failed', url: 'javascript:alert(1)' }] };
  const { page, url, requests, complaints } = await visit(site(unit, { fields, transcript: conversation(text) }));

  expect(await page.locator('img, div script, #injected, a[href^=javascript]').count()).toBe(0);
  expect(await page.locator('script').count()).toBe(1);
  for (const id of ['request', 'change', 'checks', 'signatures', 'timeline', 'transcript']) {
    expect(await page.innerText(`#${id}`), id).toContain('<img src=/leak');
  }
  expect({ requests, complaints }).toEqual({ requests: [url], complaints: [] });
});

test.each([
  ['dark-phone', { ...phone, colorScheme: 'dark' }],
  ['desk', desk],
])('pictures load, fit and open at full size: %s', async (name, options) => {
  const { page, complaints } = await visit(site(history().offer(pictured())), options);
  const images = await page.locator('img:visible').all();
  expect(images).toHaveLength(6);
  for (const image of images) {
    await image.scrollIntoViewIfNeeded();
    await image.evaluate((element) => element.decode());
  }
  const [before, after] = await Promise.all(images.slice(0, 2).map((image) => image.boundingBox()));
  expect([before.width > 280, before.y === after.y]).toEqual([true, name === 'desk']);
  expect([await sidewaysOverflow(page), complaints]).toEqual([0, []]);
  await images[0].scrollIntoViewIfNeeded();
  await keepPicture(page, `pictures-${name}`);
  await images[0].click();
  await page.waitForURL(/\/pictures\//);
  expect(await page.$eval('img', (image) => image.naturalWidth)).toBe(1280);
  await keepPicture(page, `full-size-${name}`);
});
