import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { WorkError } from '../../formats/errors.ts';
import { parseStrictJson } from '../../formats/json.ts';
import { limits } from '../../formats/limits.ts';
import { messageOf } from '../../formats/text.ts';
import { compareTrees, diffText } from '../../git/diff.ts';
import { type GitMerge, gitMerge, resolutionsIn } from '../../git/merge.ts';
import { fetchCommits } from '../../git/mirror.ts';
import { isAncestor, readCommit } from '../../git/read.ts';
import { listRemoteRefs, type Remote } from '../../git/remote.ts';
import { initBare } from '../../git/repository.ts';
import type { PullRequest } from '../../github/pulls.ts';
import { describeConflict, describeFile, unseenIn } from '../../messages/format.ts';
import { printable } from '../../messages/markdown/defuse.ts';
import { paragraphs } from '../../messages/markdown/markup.ts';
import { concernLines, evidenceLines } from '../../messages/unit/concerns.ts';
import { hiddenIn, Told } from '../../messages/unit/hidden.ts';
import { transportPrefix } from '../../unit/names.ts';
import { coveredBy, type LandingStatement } from '../../unit/statement.ts';
import { type Clone, sinceToShow } from './since.ts';

/** What a signature would be about. `confirmed` is false if it takes a person to judge what `text` leaves out. */
export type Subject = { text: string; verdict: string; confirmed: boolean };

export const indented = (text: string): string => text.replace(/^/gm, '    ');

/** A commit as the statement describes it. `name` is what a sentence calls it. */
type Signed = { name: string; unit: string; commit: string; tree: string; base: string; other: string | undefined };

export const refuse = (what: string) => new WorkError(`${what} Nothing was signed. Tell the App's operator.`);

/** Lowest first. Throws unless each is built on the one before, and the lowest on the statement's base. */
function signedCommits(statement: LandingStatement): Signed[] {
  const signed: Signed[] = [];
  let { base } = statement;
  for (const { unit, commit, tree, parents } of coveredBy(statement)) {
    if (parents[0] !== base)
      throw refuse(`The statement's commits form no chain: it gives ${commit} the parent ${parents[0]}, not ${base}.`);
    signed.push({ name: 'covered commit', unit, commit, tree, base, other: parents[1] });
    base = commit;
  }
  const { unit, candidate: commit, tree } = statement;
  const other = statement.action === 'merge' ? statement.other : undefined;
  return [...signed, { name: 'candidate', unit, commit, tree, base, other }];
}

export function toldIn(summary: string, commit: string, inStack: boolean): Told | undefined {
  const read = (kind: Parameters<typeof hiddenIn>[1]) => {
    const json = hiddenIn(summary, kind);
    return json && parseStrictJson(json.toString());
  };
  return Told.optional().parse(
    inStack
      ? read(`commit:${commit}`)
      : { evidence: read('evidence'), skipped: read('skipped'), replies: read('replies'), since: read('since') },
  );
}

/** Each diff comes from the git objects that the statement names, never from the summary. */
export async function commitsToShow(
  statement: LandingStatement,
  summary: string,
  remote: Remote,
  pull: PullRequest | undefined,
): Promise<Subject> {
  const { unit, candidate } = statement;
  const commits = signedCommits(statement);
  const landedUpTo = commits.findIndex(({ commit }) => commit === pull?.head.sha);
  const dir = await mkdtemp(join(tmpdir(), 'countersign-approve-'));
  try {
    const gitDir = initBare(join(dir, 'git'));
    const pinned = await listRemoteRefs(gitDir, remote, [`${transportPrefix(unit)}*`]);
    if (![...pinned.values()].includes(candidate))
      throw refuse(`No ref under ${transportPrefix(unit)} holds the candidate ${candidate}.`);
    // A merge is made again here, and only the whole history tells where its sides part.
    const depth = commits.some(({ other }) => other) ? undefined : commits.length + 1;
    await fetchCommits(gitDir, remote, [candidate], depth ? { depth } : {});
    const shown: Subject[] = [];
    // From the top down, since only a commit's true parent is sure to have been fetched.
    for (const [index, signed] of [...commits.entries()].reverse()) {
      const { commit, base, other } = signed;
      const message = await confirmedMessage(gitDir, signed);
      const landed = index <= landedUpTo;
      if (other && !landed) await confirmOnBranch(gitDir, remote, other, pull?.base.ref ?? '');
      const merge = other ? await mergeAgain(gitDir, base, other) : undefined;
      const one = await describe({ gitDir, remote, depth }, signed, {
        message,
        merge,
        told: toldIn(summary, commit, commits.length > 1),
      });
      if (commits.length === 1) return one;
      const heading = `Commit ${index + 1} of ${commits.length}: ${commit.slice(0, 12)} of unit ${signed.unit}${landed ? ', landed already' : ''}`;
      shown.unshift({
        text: paragraphs(`=== ${heading}`, one.text.trimEnd()),
        verdict: `${heading}\n${indented(one.verdict)}`,
        confirmed: one.confirmed || landed,
      });
    }
    return {
      text: paragraphs(...shown.map(({ text }) => text)),
      verdict: shown.map(({ verdict }) => verdict).join('\n'),
      confirmed: shown.every(({ confirmed }) => confirmed),
    };
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

/** Throws unless git's commit has the parents and the tree that the statement gives it. */
async function confirmedMessage(gitDir: string, { name, commit, tree, base, other }: Signed): Promise<string> {
  const found = await readCommit(gitDir, commit);
  if (found.parents.join() !== [base, ...(other ? [other] : [])].join())
    throw refuse(
      other
        ? `The ${name}'s parents are not the statement's, ${base} and ${other}.`
        : `The ${name}'s only parent is not the one that the statement gives it, ${base}.`,
    );
  if (found.tree !== tree) throw refuse(`The ${name}'s tree is ${found.tree}, but the statement says ${tree}.`);
  return found.message;
}

async function describe(
  clone: Clone,
  { name, unit, commit, tree, base, other }: Signed,
  { message, merge, told }: { message: string; merge: GitMerge | undefined; told: Told | undefined },
): Promise<Subject> {
  const { gitDir } = clone;
  const { account, evidence, skipped, replies } = told ?? {};
  const from = merge?.tree ?? base;
  const { files } = await compareTrees(gitDir, from, commit);
  const conflicts = merge ? await resolutionsIn(gitDir, merge, commit) : [];
  const { text, truncated } = await diffText(gitDir, from, commit, 2 * limits.changeBytes, files);
  const since = told?.since && (await sinceToShow(clone, unit, told.since, { from, merge, tree, files }));
  const verdict = [
    `Confirmed from the git objects: the ${name}'s ${other ? `parents are ${base.slice(0, 12)} and ${other.slice(0, 12)},` : `parent is ${base.slice(0, 12)}`} and its tree is ${tree.slice(0, 12)}.`,
    merge &&
      `Your git has merged them too. The ${name} adds ${files.length > 0 ? 'the diff above' : 'nothing'} to that merge.`,
    ...conflicts.map((conflict) => `Conflict in ${JSON.stringify(conflict.path)}: ${describeConflict(conflict)}`),
    ...files.filter(unseenIn).map((file) => `${JSON.stringify(file.path)} ${unseenIn(file)}.`),
    truncated && 'The diff is too large, and its end is not shown.',
    !told &&
      "The check does not carry its checks, concerns and replies, so they are NOT shown. Read its own unit's check.",
    since?.verdict,
    // The diff has pushed them off the screen by now.
    ...concernLines(evidence),
    skipped,
  ];
  return {
    text: paragraphs(
      account,
      evidenceLines(evidence).join('\n'),
      indented(message),
      files.map(describeFile).join('\n'),
      text,
      since?.text,
      replies,
    ),
    verdict: verdict.filter(Boolean).join('\n'),
    confirmed: told !== undefined && !truncated && !files.some(({ unseen }) => unseen?.includes('turned-binary')),
  };
}

/** All that a merge's other side brings is left out of the diff, which is sound only if it is on the base branch already. */
async function confirmOnBranch(gitDir: string, remote: Remote, other: string, branch: string): Promise<void> {
  const [tip] = (await listRemoteRefs(gitDir, remote, [`refs/heads/${branch}`])).values();
  if (tip) await fetchCommits(gitDir, remote, [tip]);
  if (!tip || !(await isAncestor(gitDir, other, tip)))
    throw new WorkError(
      `The merge brings in ${other}, which is not on the base branch ${printable(branch)}. Nothing was signed. Reject it, and comment \`/agent sync\` again.`,
    );
}

const mergeAgain = (gitDir: string, base: string, other: string): Promise<GitMerge> =>
  gitMerge(gitDir, base, other).catch((error) => {
    throw new WorkError(`Your git could not make the merge, for which it must be 2.38 or newer. ${messageOf(error)}`);
  });
