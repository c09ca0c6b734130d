import { expect, test } from 'vitest';
import { saveSearchText } from '../../src/store/pages/search.ts';
import { httpVisitor, pageScene } from '../support/pages.ts';

const idsIn = ({ html }, list = 'recent') =>
  [...html.matchAll(new RegExp(`<a id="${list}-(\\w+)"`, 'g'))].map(([, id]) => id);
const onward = ({ html }, list) =>
  new RegExp(`id="more-${list}"[^>]* href="([^"]+)"`).exec(html)?.[1].replaceAll('&amp;', '&');
const heading = ({ html }) => /<h1>(.*?)<\/h1>/.exec(html)[1];

test('the home page finds any unit, pages through each list, and says only what it knows', async () => {
  const s = await pageScene();
  const id = await s.ask(`/agent fix Größe, ΟΔΟΣ and İzmir: 100% of a_b in "it's" C:\\tmp! ${'端𠮷'.repeat(100)}`);
  const [real] = await s.units();
  const [reviewer, author, stranger] = await Promise.all(
    ['reviewer', 'author', 'stranger'].map((login) => httpVisitor(s.site).signIn(login)),
  );
  const { db } = s.store();
  let made = 0;
  /** Rows of the index alone, which no step or runner takes up. Several share each time. */
  async function add(count, fields, task = 'Tidy 1000 of axb') {
    const rows = Array.from({ length: count }, () => ({
      ...real,
      id: String(++made).padStart(10, '0'),
      pr: 120,
      changed_at: real.changed_at - 1000 - (made % 7),
      wake_at: null,
      waits_for: id,
      ...fields,
    }));
    await db.insertInto('units').values(rows).execute();
    for (const row of rows) await saveSearchText(db, { unit: row.id, task, requester: { login: 'Renovate[bot]' } });
    return rows;
  }
  const search = (q, visitor = reviewer) => visitor.get(`/?${new URLSearchParams({ q })}`);
  const landed = await add(120, { state: 'landed' });
  await add(60, { state: 'landed', repo_id: 987654, repo: 'other/secret' }, 'Tidy größe classified');

  const [, cutTask] = /tmp! (.*?)<\/a>/.exec((await search('端𠮷')).html);
  expect(cutTask).toBe(`${'端𠮷'.repeat(41)}端…`);

  const url = `${s.pr.url}/files#diff-1`;
  const words = ['GRÖSSE', 'gro\u0308ße', 'οδοσ', 'izmir', '%', '100%', 'a_b', `"it's"`, '\\', '!', 'fix  größe\0'];
  for (const q of [
    ...words,
    `#${real.pr}`,
    `${real.pr} author`,
    url,
    `ACME/widgets#${real.pr}`,
    id,
    '@Author',
    `${s.site}/units/${id}?token=x`,
  ])
    expect(idsIn(await search(q)), q).toEqual([id]);
  for (const q of [
    'classified',
    '#12',
    '@auth',
    'größe tidy',
    "' or 1=1 --",
    '9'.repeat(30),
    `other/secret#120`,
    '0000000121',
  ])
    expect((await search(q)).text, q).toContain('No unit that you can see fits');
  expect(idsIn(await search('120 @renovate'))).toHaveLength(50);
  expect((await search('tidy', stranger)).html).not.toMatch(/id="(recent|more)-|widgets|secret/);
  for (const query of [
    'list=recent',
    'list=constructor&before=1-0000000001',
    'list=recent&before=x',
    `q=${'x'.repeat(501)}`,
  ])
    expect((await reviewer.get(`/?${query}`)).status, query).toBe(400);

  const seen = [];
  for (let path = '/?q=tidy&state=final&repo=acme/widgets'; path; ) {
    const page = await reviewer.get(path);
    seen.push(...idsIn(page));
    path = onward(page, 'recent');
    await add(3, { state: 'landed', changed_at: real.changed_at + made });
    await add(1, { state: 'landed', changed_at: 1 }, 'Something else');
  }
  const byTime = landed.toSorted((a, b) => b.changed_at - a.changed_at || b.id.localeCompare(a.id));
  expect(seen).toEqual(byTime.map((row) => row.id));

  const [running] = await add(1, { state: 'running', changed_at: 2 });
  await add(51, { state: 'queued' });
  const home = await reviewer.get('/');
  expect([idsIn(home, 'running'), idsIn(home, 'queued').length]).toEqual([[running.id], 50]);
  expect(idsIn(home).filter((one) => idsIn(home, 'queued').includes(one))).toEqual([]);
  expect(idsIn(await reviewer.get(onward(home, 'queued')), 'queued')).toHaveLength(1);

  expect([heading(home), heading(await author.get('/'))]).toEqual([
    '1 unit waits for your signature',
    'Nothing waits for your signature',
  ]);
  for (const query of ['state=landed', 'repo=acme/other', 'q=tidy'])
    expect((await reviewer.get(`/?${query}`)).text, query).not.toMatch(/Nothing (waits|is running)/);

  const mend = s.github.intercept((request) => (request.path.endsWith('/repositories/987654') ? 502 : undefined));
  const [sure, unsure] = await Promise.all(['reviewer', 'author'].map((login) => httpVisitor(s.site).signIn(login)));
  expect([heading(await sure.get('/')), heading(await unsure.get('/'))]).toEqual([
    'At least 1 unit waits for your signature',
    'Units may be waiting for you',
  ]);
  expect((await unsure.get('/')).text).toContain('GitHub is not answering for some repositories');
  mend();

  await add(200, { state: 'awaiting-approval', changed_at: real.changed_at + 1 });
  const cut = await reviewer.get('/');
  expect(heading(cut)).toBe('Units may be waiting for you');
  expect(idsIn(await reviewer.get(onward(cut, 'waiting')), 'waiting')).toEqual([id]);
  await db.deleteFrom('units').where('id', '!=', id).execute();
});
