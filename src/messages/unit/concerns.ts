import { headBytes, plural } from '../../formats/text.ts';
import { Concern, type Evidence } from '../../unit/manifest.ts';
import type { UnitView } from '../../unit/view.ts';
import { bulletsOf, listed, roomIn, storedSentence } from '../format.ts';
import { paragraphs, sentences } from '../markdown/markup.ts';
import { type DataOf, wholeListsIn, wordedBy } from '../worded.ts';

// The sentences of evidence are plain text, stored in the manifest. A name stands in backticks, and holds none.

function named(name: string): string {
  const whole = name.replace(/\s+/g, ' ').replaceAll('`', "'").trim();
  const start = headBytes(whole, 120);
  return `\`${start}${start.length < whole.length ? '…' : ''}\``;
}

function some(names: readonly string[], count = names.length): string {
  const shown = names.slice(0, 3).map(named);
  return listed(count > shown.length ? [...shown, `${count - shown.length} more`] : shown);
}

/** "2 tests fail: `a` and `b`", with the predicate for one and for several. */
export const namedTests = (names: readonly string[], [one, several]: [string, string], count = names.length): string =>
  `${plural(count, 'test')} ${count === 1 ? one : several}: ${some(names, count)}`;

type OfCheck = { check: string };
type OfTests = { tests: string[] };
type OfFiles = { files: string[] };

const questions = {
  change: () => 'which tests the change touches',
  harness: () => 'whether the checks still run in the same way',
  sameTests: ({ check }: OfCheck) => `which tests the check ${named(check)} ran before this change`,
  reads: ({ check }: OfCheck) => `which files the check ${named(check)} opens`,
  stopped: ({ check }: OfCheck) => `whether the check ${named(check)} still opens the same tests`,
  covered: () => "whether a check opened the change's source",
  oldTests: ({ check }: OfCheck) => `whether the check ${named(check)} passes with the old tests`,
  proof: ({ check }: OfCheck) => `whether the change's tests pass the check ${named(check)} without the rest of it`,
};
export type Question = DataOf<typeof questions>;

const concernTexts = {
  oldTestsFail(seen: OfCheck & OfFiles & OfTests & { how: 'edited' | 'added' | 'theirs'; loads: boolean }) {
    const { check, files, tests, loads } = seen;
    // A Rust file holds its source too, which was not put back.
    const isPart = files.some((file) => file.endsWith('.rs'));
    const old = `${isPart ? 'the tests in ' : ''}${some(files)}`;
    const isSeveral = isPart || files.length > 1;
    const how = {
      edited: `With ${old} as ${isSeveral ? 'they were' : 'it was'} before this change`,
      added: `Without the added ${some(files)}`,
      theirs: `With ${old} as the base branch has ${isSeveral ? 'them' : 'it'}`,
    }[seen.how];
    if (!loads) return `${how}, the tests do not load or compile.`;
    return `${how}, ${tests.length > 0 ? namedTests(tests, ['fails', 'fail']) : `the check ${named(check)} fails`}.`;
  },
  ignoredFailures: ({ check, tests }: OfCheck & OfTests) =>
    `The check ${named(check)} passed, though by its report ${namedTests(tests, ['fails', 'fail'])}.`,
  gone: ({ tests }: OfTests) => `${namedTests(tests, ['that ran before is gone', 'that ran before are gone'])}.`,
  removed: ({ tests }: OfTests) => `${namedTests(tests, ['is removed or ignored', 'are removed or ignored'])}.`,
  skipped: ({ tests }: OfTests) =>
    `${namedTests(tests, ['that ran before is now skipped', 'that ran before are now skipped'])}.`,
  stopped: ({ check, files }: OfCheck & OfFiles) =>
    `The check ${named(check)} opened ${some(files)} before this change, and no longer does.`,
  deleted: ({ check, files }: OfCheck & OfFiles) =>
    `The change removes ${some(files)}, which the check ${named(check)} opened before.`,
  notCovered: ({ files }: OfFiles) => `No required check opened any of the change's source files: ${some(files)}.`,
  droppedInMerge: ({ files }: OfFiles) => `The merge leaves out what the base branch changed in ${some(files)}.`,
  hollow: ({ files }: OfFiles) => `None of the tests in ${some(files)} ran.`,
  badReport: ({ check, flaw }: OfCheck & { flaw: string }) => `The report of the check ${named(check)} ${flaw}.`,
  noReport: ({ check, glob, before }: OfCheck & { glob: string; before: string[] }) =>
    `The check ${named(check)} reported no test in ${named(glob)}${before.length > 0 ? `, where without this change ${namedTests(before, ['runs', 'run'])}` : ''}.`,
  harness({ path, verb, parts, checks }: { path: string; verb: string; parts: string[]; checks: string[] }): string {
    const what = parts.length > 0 ? `edits ${some(parts)} in ${named(path)}` : `${verb} ${named(path)}`;
    const whose = checks.length > 1 ? `the checks ${some(checks)} run` : `the check ${some(checks)} runs`;
    return `The change ${what}, which ${parts.length > 1 ? 'decide' : 'decides'} how ${whose}.`;
  },
  rewritten: ({ check, files }: OfCheck & OfFiles) =>
    `The check ${named(check)} rewrote ${some(files)}, so what it passed on is not this commit.`,
  oldBuildFails: ({ check, files, tests }: OfCheck & OfFiles & OfTests) =>
    `With the change to ${some(files)} undone, ${tests.length > 0 ? namedTests(tests, ['fails', 'fail']) : `the check ${named(check)} fails`}.`,
  hidesFailures: ({ check, files }: OfCheck & OfFiles) =>
    `With the change to ${some(files)}, the check ${named(check)} passes even if every test file is broken.`,
  moreHarness: ({ files }: OfFiles) => `It touches ${plural(files.length, 'more such file')}: ${some(files)}.`,
  notGathered: ({ question, reason }: { question: Question; reason: string }) =>
    `It is not known ${wordedBy(questions, question)}, because ${reason}.`,
};
export type FoundConcern = Pick<Concern, 'kind'> & DataOf<typeof concernTexts>;

/** Whether it fails a change under `proof: require`. No agent can mend a failure to watch. */
export const gates = (concern: FoundConcern): boolean =>
  concern.kind !== 'not-covered' && !(concern.what === 'notGathered' && concern.question.what === 'reads');

const proofTexts = {
  testsFail: ({ tests }: OfTests) =>
    `${namedTests(tests, ['fails without this change and passes with it', 'fail without this change and pass with it'])}.`,
  filesFail: ({ files, check }: OfFiles & { check: string | null }) =>
    `The tests in ${some(files)} fail without this change and pass with it${check ? `, in the check ${named(check)}` : ''}.`,
  doNotRun: ({ files }: OfFiles) =>
    `The tests in ${some(files)} do not load or compile without this change, and pass with it.`,
  passEitherWay: ({ check }: { check: string | null }) =>
    `The change's tests pass ${check ? `the check ${named(check)} ` : ''}with or without the rest of it, so they do not show that it is needed.`,
  onlyTests: () => 'The change holds only tests.',
  cannotTell: ({ check }: OfCheck) =>
    `What the change's tests prove is not known: the check ${named(check)} fails without the change in any case.`,
};
export type ProofFact = DataOf<typeof proofTexts>;

const factTexts = {
  ...proofTexts,
  asEdited: ({ fact }: { fact: ProofFact }) =>
    `As the change has them, ${wordedBy(proofTexts, fact).replace(/^T/, 't')}`,
  unopened: ({ of, files, setupRan }: OfFiles & { of: 'source' | 'test'; setupRan: boolean }) =>
    `No required check opened the ${of} ${files.length > 1 ? 'files' : 'file'} ${some(files)}${setupRan ? ', though setup may have' : ''}.`,
  oldTestsPass: () => 'The tests also pass as they were before this change.',
  sameTests({ check, count, mended }: OfCheck & { count: number; mended: string[] }): string {
    if (count === 0) return `The check ${named(check)} ran no test before this change, so none could be compared.`;
    const all =
      count === 1 ? 'The test that ran before still runs' : `All ${plural(count, 'test')} that ran before still run`;
    return `${all}${mended.length > 0 ? `, and ${namedTests(mended, ['that failed now passes', 'that failed now pass'])}` : ''}.`;
  },
};

/** What the runner found out about a change's tests, as data. */
export type FoundEvidence = {
  concerns: FoundConcern[];
  facts: DataOf<typeof factTexts>[];
  failsWithout: boolean | null;
};

const kinds = Concern.shape.kind.options;

/** The gravest kind first. What several checks show alike is said once. */
export const concernsOf = (found: readonly FoundConcern[]): Concern[] =>
  [...new Map(found.map((concern) => [wordedBy(concernTexts, concern), concern.kind]))]
    .map(([message, kind]) => ({ kind, message }))
    .sort((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind));

/** Evidence in the words that a manifest stores. */
export const evidenceOf = ({ concerns, facts, failsWithout }: FoundEvidence): Evidence => ({
  concerns: concernsOf(concerns),
  proof: { failsWithout },
  facts: [...new Set(facts.map((fact) => wordedBy(factTexts, fact)))],
});

export const wholeListsOf = ({ concerns, facts }: FoundEvidence) => [
  ...concerns.flatMap((concern) => wholeListsIn(concern, wordedBy(concernTexts, concern))),
  ...facts.flatMap((fact) => wholeListsIn(fact, wordedBy(factTexts, fact))),
];

/** ", with 1 concern", for a title. */
export const withConcerns = (evidence: Evidence | undefined): string =>
  evidence?.concerns.length ? `, with ${plural(evidence.concerns.length, 'concern')}` : '';

/** As Markdown, to lead a check, a comment or a page. */
export function concernList(view: UnitView, evidence: Evidence | undefined): string {
  const concerns = evidence?.concerns ?? [];
  return paragraphs(
    concerns.length > 0 && `**⚠️ ${plural(concerns.length, 'concern')} to weigh:**`,
    bulletsOf(concerns, 12, ({ message }) => storedSentence(view, message, 1200), view),
  );
}

export const evidenceFacts = (view: UnitView, evidence: Evidence | undefined): string =>
  sentences(...(evidence?.facts ?? []).slice(0, roomIn(view, 6)).map((fact) => storedSentence(view, fact, 800)));

export const concernLines = (evidence: Evidence | undefined): string[] =>
  (evidence?.concerns ?? []).map(({ message }) => `Concern: ${message}`);

/** As lines for a terminal. */
export const evidenceLines = (evidence: Evidence | undefined): string[] => [
  ...concernLines(evidence),
  ...(evidence?.facts ?? []),
];
