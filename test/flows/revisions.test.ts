import { expect, test } from 'vitest';
import { httpVisitor, pageScene, textOf } from '../support/pages.ts';
import { fix } from '../support/scene.ts';

/** Its second round edits a file unasked and drops another. The latest feedback chooses what it does. */
const run = `case "$(node -p 'JSON.parse(fs.readFileSync(process.env.COUNTERSIGN_PACKET)).previous?.feedback')" in
  break) echo broken > src/answer.txt; echo words-of-the-failure;;
  tidy) rm extra; echo unasked >> other; echo words-of-tidying;;
  again) ;;
  *) ${fix.run}; echo extra > extra; echo words-of-the-first;;
esac`;

test('a revision shows what it changed and none of the base, and the page keeps every round', async () => {
  const s = await pageScene({ files: { other: 'old\n' }, policy: { profiles: { fix: { ...fix, run } } } });
  const unit = await s.ask();
  expect(s.check().summary).not.toContain('version before');
  const first = s.statement().candidate.slice(0, 7);
  await s.say('author', '/agent revise break');
  await s.after(s.pr.push({ pushed: 'by a person\n' }));
  await s.say('author', '/agent revise tidy');

  const reader = await httpVisitor(s.site).signIn('reviewer');
  const page = () => reader.get(`/units/${unit}`);
  const cardOf = (html, id) => textOf(new RegExp(`<section id="${id}".*?</section>`, 's').exec(html)[0]);
  const { html } = await page();
  const { stdout } = await s.cli(['approve', s.pr.url, '--key', s.keys.reviewer.file], {
    input: 'n\n',
    env: { GH_TOKEN: s.github.user('reviewer').token },
  });
  const inCheck = /### Since the version before.*?\n### /s.exec(s.check().summary)[0];
  for (const shown of [inCheck, cardOf(html, 'since'), /=== Since.*/s.exec(stdout)[0]]) {
    for (const part of [first, /No longer in the change: \W?extra/, /New to the change: \W?other/, '+unasked'])
      expect(shown).toMatch(part);
    expect(shown).not.toMatch(/pushed|answer\.txt/);
  }
  expect(stdout).toMatch(/\+fixed.*as your git compares them/s);
  expect(s.status()).toContain('`extra` (no longer in the change) and `other` (new to the change)');
  const { from } = (await s.unit(unit)).manifest.since;
  expect((await reader.get(`/units/${unit}/files/${from}/1`)).text).toContain('+unasked');

  expect(cardOf(html, 'rounds')).toMatch(
    /Round 2 The checks failed.*break.*words-of-the-failure.*✗ unit.*Round 1.*words-of-the-first/,
  );
  expect((await reader.get(`/units/${unit}/rounds/2`)).text).toContain('words-of-the-failure');
  expect((await httpVisitor(s.site).get(`/units/${unit}/rounds/2`)).text).not.toContain('words-of');

  await s.say('author', '/agent revise again');
  const last = await page();
  for (const shown of [s.check().summary, s.status(), last.text.replace(cardOf(last.html, 'rounds'), '')]) {
    expect(shown).toContain('Nothing changed since the version before.');
    expect(shown).not.toContain('words-of');
  }
});
