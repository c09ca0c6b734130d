import { expect, test } from 'vitest';
import { gitText } from '../../src/git/git.ts';
import { gitMerge, leftoversIn } from '../../src/git/merge.ts';
import { remerge } from '../../src/git/remerge.ts';
import { initBare } from '../../src/git/repository.ts';
import { commitFiles, commitTree, reapply, standIn } from '../../src/git/write.ts';
import { scratch } from '../support/scratch.ts';

/** Commits hold the root's files, and those that are given. Null removes one. */
async function history(root) {
  const gitDir = initBare(`${scratch()}/repo.git`);
  async function commit(parent, changes) {
    const files = Object.fromEntries(Object.entries({ ...root, ...changes }).filter(([, text]) => text !== null));
    return commitTree(gitDir, { ...standIn, parent, tree: await commitFiles(gitDir, { ...standIn, files }) });
  }
  const read = (tree, path) => gitText(gitDir, ['cat-file', 'blob', `${tree}:${path}`]);
  return { gitDir, commit, read, first: await commit(null, {}) };
}

const text = (top, middle = 'middle', end = 'end') => [top, ...'abcd', middle, ...'efgh', end, ''].join('\n');
const attributes = (lines) => ({ '.gitattributes': lines });
const union = attributes('f merge=union');
const [together, apart] = [text('theirs'), text('old', 'middle', 'theirs')];

test.each([
  ['union', union, {}, {}, together, 'clean'],
  ['a macro', { ...attributes('[attr]log merge=union'), 'd/.gitattributes': 'f log' }, {}, {}, together, 'clean'],
  ['a nested file', { ...union, 'd/.gitattributes': 'f merge=text\r\n' }, {}, {}, together, 'markers'],
  ['union on our side', {}, union, {}, together, 'clean'],
  ['union on their side', {}, {}, union, together, 'markers'],
  ['text', attributes('f merge=text'), {}, {}, apart, 'clean'],
  ['merge=binary', attributes('f merge=binary'), {}, {}, apart, 'conflict'],
  ['binary', attributes('f binary'), {}, {}, apart, 'conflict'],
  ['-merge', attributes('f -merge'), {}, {}, apart, 'conflict'],
  ['a custom driver', attributes('f merge=ours'), {}, {}, apart, 'conflict'],
  ['a custom driver, where lines meet', attributes('f merge=unionize'), {}, {}, together, 'markers'],
  ['a custom driver, with one side changed', attributes('f merge=ours'), {}, {}, text('old'), 'clean'],
  ['short markers', attributes('f conflict-marker-size=3'), {}, {}, together, 'markers'],
])('merges and re-applies by attributes: %s', async (_what, shared, ourOwn, theirOwn, theirText, expected) => {
  const { gitDir, commit, first } = await history({ ...shared, 'd/f': text('old') });
  const ours = await commit(first, { ...ourOwn, 'd/f': text('ours') });
  const theirs = await commit(first, { ...theirOwn, 'd/f': theirText });
  const merge = await gitMerge(gitDir, ours, theirs);
  const hasMarkers = (await leftoversIn(gitDir, merge, merge.tree)).length > 0;
  expect(hasMarkers ? 'markers' : merge.conflicts.length > 0 ? 'conflict' : 'clean').toBe(expected);
  expect((await reapply(gitDir, { base: first, commit: theirs, onto: ours })).ok).toBe(expected === 'clean');
});

const [ours, theirs, both] = ['ours', 'theirs', 'both'].map((top) => ({ f: text(top) }));
const editedToo = { f: text('both', 'edited') };
const mended = { ...both, g: 'mended' };

// Each side moves on from the earlier merge's, unless it is `rewritten`. A list is the files that conflict.
test.each([
  ['the same conflict', both, { ours: { h: 'new' } }, { ...both, h: 'new' }],
  [
    'other text around it',
    editedToo,
    { theirs: { f: text('theirs', 'middle', 'new') } },
    { f: text('both', 'edited', 'new') },
  ],
  ['the same conflict on a rewritten base', both, { rewritten: { ...theirs, h: 'new' } }, { ...both, h: 'new' }],
  ['a changed conflict', both, { theirs: { f: text('newer') } }, ['f']],
  ['a line added inside it', { f: text('ours\ntheirs') }, { ours: { f: text('first\nours') } }, ['f']],
  ['a new conflict', both, { ours: { g: 'one' }, theirs: { g: 'two' } }, ['g']],
  ['a deletion in its place', both, { theirs: { f: null } }, ['f']],
  ['a conflict that is gone', both, { rewritten: { h: 'new' } }, { ...ours, h: 'new' }],
  ['an edit beside a conflict that is gone', editedToo, { theirs: { f: text('old') } }, ['f']],
  ['an edit in another file', mended, { theirs: { h: 'new' } }, { ...mended, h: 'new' }],
  ['an edit that a push overlaps', mended, { ours: { g: 'pushed' } }, ['g']],
  ['an edit that was made for a rewritten base', mended, { rewritten: { ...theirs, h: 'new' } }, ['g']],
  ['the same, in the conflicted file', editedToo, { rewritten: { ...theirs, h: 'new' } }, ['f']],
])('merges anew, given %s', async (_what, result, since, expected) => {
  const { gitDir, commit, read, first } = await history({ f: text('old'), g: 'old' });
  const [base, other] = [await commit(first, ours), await commit(first, theirs)];
  const earlier = { base, other, commit: await commit([base, other], result) };
  const head = await commit(base, { ...ours, ...since.ours });
  const tip = await (since.rewritten ? commit(first, since.rewritten) : commit(other, { ...theirs, ...since.theirs }));
  const made = await remerge(gitDir, earlier, await gitMerge(gitDir, head, tip));
  if (Array.isArray(expected)) return expect(made).toMatchObject({ ok: false, conflicts: expected });
  for (const [path, content] of Object.entries(expected)) expect(await read(made.tree, path)).toBe(content.trimEnd());
});

test.each([
  ['binary files', { f: '\0ours' }, { f: '\0theirs' }, { f: '\0theirs' }, { f: '\0newer' }],
  ['a deletion against an edit', { f: 'ours' }, { f: null }, { f: 'ours' }, { f: 'back' }],
  ['a file against a folder', { f: 'ours' }, { f: null, 'f/in': 'in' }, { f: 'ours' }, { 'f/in': null, f: 'back' }],
])(
  'a conflict of %s keeps its resolution only while its sides are the same',
  async (_what, one, two, result, newer) => {
    const { gitDir, commit, read, first } = await history({ f: 'old', g: 'old' });
    const [base, other] = [await commit(first, one), await commit(first, two)];
    const earlier = { base, other, commit: await commit([base, other], result) };
    const head = await commit(base, { ...one, g: 'new' });
    const same = await remerge(gitDir, earlier, await gitMerge(gitDir, head, other));
    expect(await gitText(gitDir, ['ls-tree', '--name-only', same.tree])).toBe('f\ng');
    expect([await read(same.tree, 'f'), await read(same.tree, 'g')]).toEqual([result.f, 'new']);
    const tip = await commit(other, { ...two, ...newer });
    expect(await remerge(gitDir, earlier, await gitMerge(gitDir, head, tip))).toEqual({ ok: false, conflicts: ['f'] });
  },
);
