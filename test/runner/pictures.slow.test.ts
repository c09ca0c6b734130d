import { expect, test } from 'vitest';
import { describeResult } from '../../src/cli/run/result.ts';
import { describeAdoption } from '../../src/git/adopted.ts';
import { png } from '../support/pictures.ts';
import { project, script } from '../support/runner.ts';

const art = { 'art/1': png(1), 'art/2': png(2), 'art/3': png(3), '.gitignore': 'shots\n' };
const draw = (line) => `mkdir -p shots; ${line}`;
const policy = (run, check = {}, more = {}) => ({
  checks: { unit: 'true', screens: { run: 'sh -e draw.sh', pictures: 'shots/*', ...check } },
  profiles: { fix: script(run, { verify: ['unit', 'screens'], proof: 'off' }) },
  ...more,
});
const redraw = (line) => `echo '${draw(line)}' > draw.sh`;
const widths = (pairs) => pairs.map(({ path, status, before, after }) => [path, status, before?.width, after?.width]);

test("changed pictures come first, and the base's come from the cache the second time", async () => {
  const old = 'cp art/1 shots/a; cp art/1 shots/b; cp art/1 shots/z; date +%N | cat art/3 - > shots/stamp';
  const { attempt } = project({ ...art, 'draw.sh': draw(old) });
  const run = redraw('cp art/1 shots/a; cp art/3 shots/c; cp art/2 shots/z');
  const first = await attempt(policy(run, { required: false }));
  expect(widths(first.pictures.shown)).toEqual([
    ['shots/z', 'changed', 1, 2],
    ['shots/c', 'new', undefined, 3],
    ['shots/b', 'gone', 1, undefined],
    ['shots/stamp', 'gone', 3, undefined],
    ['shots/a', 'same', undefined, 1],
  ]);
  expect(await first.load(first.pictures.shown[0].after.content)).toEqual(png(2));
  expect(describeResult(first, { picturesFolder: '/kept' })).toContain('4 of 5 pictures changed\n  See them in /kept');
  expect((await attempt(policy(run, { required: false }))).pictures).toEqual(first.pictures);
});

test("a committed file, setup's, the agent's and a link do not count, and what is unfit is named", async () => {
  const vast = png(1);
  vast.writeUInt32BE(30_000_000, 16);
  const lines = [
    'cp ../art/1 shots/real; ln -s ../../art/2 shots/link; ln ../art/2 shots/hard',
    'echo \'<svg width="1" height="1"></svg>\' > shots/fake.png; cp ../vast shots/vast',
    'head -c 6000000 /dev/zero | cat ../art/1 - > shots/heavy',
    "cp ../art/1 shots/$(printf '\\377'); ln -s ../../art/3 shots/\uFFFD",
  ];
  const files = { ...art, vast, '.gitignore': 'ignored\nsetup\n', 'web/shots/committed': png(2) };
  const { attempt } = project({ ...files, 'web/draw.sh': lines.join('\n') });
  const setup = { run: 'cp art/2 web/shots/setup; touch -d tomorrow web/shots/setup' };
  const { pictures } = await attempt(
    policy('cp art/3 web/shots/added; cp art/3 web/shots/ignored', { dir: 'web' }, { setup }),
  );
  expect(widths(pictures.shown)).toEqual([['web/shots/real', 'same', undefined, 1]]);
  expect(pictures.notes).toEqual([
    'Left out for not being PNG, JPEG, GIF or WebP: "web/shots/fake.png".',
    'Left out for having over 5 MiB or 25 million pixels: "web/shots/heavy", "web/shots/vast".',
    'Left out for being unreadable: "web/shots/\uFFFD".',
  ]);
});

const [one, two] = ['cp art/1 shots/a', 'cp art/2 shots/a'];
const many = (count) => `for n in $(seq ${count}); do cp art/1 shots/$n; done`;
test.each([
  ['fails with the change', one, `${two}; exit 1`, 'changed', 'failed with the change'],
  ['fails on the base', `${one}; exit 1`, two, 'changed', 'failed without the change'],
  ['draws nothing on the base', 'true', two, 'new', undefined],
  ['draws nothing with the change', one, 'true', 'gone', 'wrote no file'],
  ['draws too much on the base', 'truncate -s 101M shots/a', two, 'uncompared', 'over 500 pictures or 100 MiB'],
  ['draws more than is kept', `${many(52)}; ${one}`, `${many(52)}; ${two}`, 'changed', 'out 3, of which 0 changed'],
])('a check that %s', async (_, before, after, status, note) => {
  const { pictures } = await project({ ...art, 'draw.sh': draw(before) }).attempt(policy(redraw(after)));
  expect(pictures.shown[0]).toMatchObject({ path: 'shots/a', status });
  expect(pictures.notes).toEqual(note ? [expect.stringContaining(note)] : []);
});

test('a committed picture that the check redraws is a note, and any other rewritten file is still a concern', async () => {
  const files = { ...art, '.gitignore': '', 'shots/a': png(1), 'shots/list': '', 'draw.sh': one };
  const { pictures, evidence } = await project(files).attempt(policy(redraw(`${two}; echo a > shots/list`)));
  expect(pictures).toMatchObject({ total: 1, shown: [{ path: 'shots/a', status: 'changed' }] });
  expect(pictures.notes).toContain('The commit holds other versions than the check screens drew of "shots/a".');
  expect(evidence.concerns).toMatchObject([{ message: expect.stringContaining('rewrote `shots/list`, so') }]);
});

test("a merge's pictures are compared with the pull request's", async () => {
  const { attempt, commit, pullRequest } = project({ ...art, 'draw.sh': draw(one) });
  const packet = pullRequest(1, { 'b.txt': '' });
  const merge = { other: commit({ 'draw.sh': draw(two) }), from: 'main', onto: 'topic-1' };
  const { pictures } = await attempt(policy('exit 1'), { packet: { ...packet, merge } });
  expect(widths(pictures.shown)).toEqual([['shots/a', 'changed', 1, 2]]);
});

test("an adoption's image goes from before its first commit to after its last", async () => {
  const { root, commit } = project({ 'logo.png': png(1) });
  const commits = [commit({ 'logo.png': png(2) }), commit({ 'logo.png': png(3) })];
  const { images } = await describeAdoption(`${root}/.git`, commit({ 'logo.png': png(4) }), commits, async () => ({}));
  expect(images).toMatchObject([{ path: 'logo.png', before: { width: 1 }, after: { width: 3 } }]);
});

test("a revision's image is compared with the base's and with the version before", async () => {
  const { attempt } = project({ ...art, 'logo.png': png(1) });
  const copying = (from) => ({
    checks: { unit: 'true' },
    profiles: { fix: script(`cp ${from} logo.png`, { proof: 'off' }) },
  });
  const first = await attempt(copying('art/2'));
  const previous = { ...first.followedBy('revise', 'Larger'), shown: first.change.commit };
  const { change, since } = await attempt(copying('art/3'), { packet: { previous } });
  expect([change.images, since.images]).toMatchObject([
    [{ before: { width: 1 }, after: { width: 3 } }],
    [{ before: { width: 2 }, after: { width: 3 } }],
  ]);
});
