import { expect, test } from 'vitest';
import { diffTable } from '../../src/messages/page/diff.ts';
import { change, history } from '../support/history.ts';
import { site } from './page-site.ts';

const patchOf = (path, ...lines) => `diff --git a/${path} b/${path}\n@@ -7,3 +7,3 @@\n${lines.join('\n')}\n`;

/** The last cell of each row below the hunk's heading. */
async function cells(path, ...lines) {
  const table = await diffTable(history().view(), { text: patchOf(path, ...lines), truncated: false });
  return [...String(table).matchAll(/<td>((?:(?!<td>).)*)<\/td><\/tr>/g)].map(([, cell]) => cell).slice(1);
}

test('a string or a comment keeps its colour across lines, on its own side of the diff', async () => {
  expect(await cells('a.ts', '+/*', ' return', '-if', '+if */ 1')).toEqual([
    '<span class="c">/*</span>',
    '<span class="c">return</span>',
    '<span class="k">if</span>',
    '<span class="c">if</span><mark><span class="c"> */</span> <span class="n">1</span></mark>',
  ]);
  expect((await cells('a.js', '+`', '+if <b> &', '+`'))[1]).toBe('<span class="s">if &lt;b&gt; &amp;</span>');
});

test.each([
  ['a.java', ' */', 'c'],
  ['a.py', '"""', 's'],
])('a hunk of %s that starts inside a comment is read from there', async (path, end, name) => {
  const [first, , last] = await cells(path, ' if so', ` ${end}`, '+return');
  expect([first, last]).toEqual([`<span class="${name}">if so</span>`, '<span class="k">return</span>']);
});

test.each(['a.js', 'unknown'])('unseen characters stand out in %s', async (path) => {
  const [cell] = await cells(path, '+// a\u202Eb\u200B\r');
  expect(cell).toMatch(/<span class="u">‹U\+202E›<\/span>.*<span class="u">‹U\+200B›␍<\/span>/);
});

test('text on which a grammar takes too long is shown plain, and the next diff has colours again', async () => {
  const line = 'a'.repeat(120_000);
  expect(await cells('a.java', `+if ${line}`)).toEqual([`if ${line}`]);
  expect(await cells('a.java', '+if')).toEqual(['<span class="k">if</span>']);
});

test.each(['1,', '\u200B1'])('a dense line of %j is shown whole, without a span for each token', async (piece) => {
  const [cell] = await cells('a.js', `+${piece.repeat(30_000)}`);
  expect([cell.includes('<span'), cell.split('1').length - 1]).toEqual([false, 30_000]);
});

test('159 small diffs are all open, and larger ones are folded first when the page is full', async () => {
  const page = (sizes) => {
    const files = sizes.map((added, index) => ({ path: `${index}.txt`, status: 'modified', added, removed: 0 }));
    const patch = files.map(({ path, added }) => patchOf(path, ...Array(added).fill(`+${'x'.repeat(50)}`))).join('');
    return site(history().offer({ change: change({ files }) }), { fields: { patch } }).text();
  };
  const open = (text) => [...text.matchAll(/class="file" id="file-\w+-(\d+)" open/g)].map(([, index]) => Number(index));
  const small = Array(159).fill(40);
  expect(open(await page(small))).toHaveLength(159);
  const full = open(await page([...Array(20).fill(500), ...small]));
  expect(full.filter((index) => index >= 20)).toHaveLength(159);
  expect(full.length).toBeLessThan(170);
});
