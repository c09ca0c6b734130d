// What the App itself saw of a candidate: its size, its checks, and every reason to doubt them.
import { plural } from '../../formats/text.ts';
import { type CheckResult, hasFailed } from '../../unit/manifest.ts';
import type { UnitView } from '../../unit/view.ts';
import { commitLink, listed, stat } from '../format.ts';
import { type Part, paragraphs, sentences } from '../markdown/markup.ts';
import { code } from '../markdown/text.ts';
import { ciLines, ciVerdict, ciWarnings } from './ci.ts';
import { concernList, evidenceFacts } from './concerns.ts';
import { setbackSentence } from './setback.ts';
import { skippedSentence, skippedVerdict } from './skipped.ts';

const names = (view: UnitView, checks: CheckResult[]) =>
  listed(
    checks.map(({ name }) => code(name)),
    'and',
    10,
    view,
  );

/** "`abc1234` changes 2 files (+3 −1) and passed the check `unit`." Never show it without `doubts`. */
export function candidateSentence(view: UnitView): string {
  const { candidate, manifest } = view.unit;
  if (!candidate || !manifest?.change) return '';
  const { merge, adopts } = view.packet;
  const passed = manifest.checks.filter((check) => check.passed);
  const does = merge
    ? `merges ${code(merge.from)} at ${commitLink(view, merge.other)}`
    : adopts
      ? `holds ${plural(adopts.commits.length, 'agent commit')} with changes to ${stat(manifest.change)},`
      : `changes ${stat(manifest.change)}`;
  const checked =
    passed.length > 0 ? ` and passed the ${passed.length > 1 ? 'checks' : 'check'} ${names(view, passed)}` : '';
  return `${commitLink(view, candidate.commit)} ${does}${checked}.`;
}

/** The concerns, and what the checks, the critics and CI leave open. Empty if there is nothing. */
export function doubts(view: UnitView): string {
  const { checks = [], critics = [], evidence } = view.unit.manifest ?? {};
  const flaky = checks.filter((check) => check.passed && check.flaky);
  const failed = checks.filter(hasFailed);
  const skipped = skippedSentence(checks, code);
  const findings = critics.flatMap(({ review }) => review.findings).filter(({ severity }) => severity !== 'info');
  return paragraphs(
    concernList(view, evidence),
    sentences(
      ciWarnings(view),
      skipped && `**${skipped}**`,
      flaky.length > 0 && `**Flaky:** ${names(view, flaky)} passed only on a retry.`,
      failed.length > 0 && `**Advisory, and failed:** ${names(view, failed)}.`,
      findings.length > 0 && `**Critics left ${plural(findings.length, 'finding')} to weigh.**`,
    ),
  );
}

/** Doubts come first, and good news follows what it is about. `more` continues the candidate's sentence. */
export const candidateLead = (view: UnitView, ...more: Part[]): string =>
  paragraphs(
    doubts(view),
    sentences(candidateSentence(view), ...more),
    evidenceFacts(view, view.unit.manifest?.evidence),
  );

/** For a terminal: a revision that failed, the checks that were skipped, and what CI leaves open. */
export const terminalWarnings = (view: UnitView): string =>
  [setbackSentence(view.unit), skippedSentence(view.unit.manifest?.checks ?? []), ...ciLines(view)]
    .filter(Boolean)
    .join('\n');

/** The commits that a signature on this unit would still land, lowest first. */
const signedWith = (top: UnitView): UnitView[] => [
  ...(top.beneath ?? []).flatMap(({ view, landed }) => (view && !landed ? view : [])),
  top,
];

function concernCount(views: UnitView[]): string {
  const { length } = views.flatMap(({ unit }) => unit.manifest?.evidence?.concerns ?? []);
  return length > 0 ? plural(length, 'concern') : '';
}

/** ", with 1 concern: 2 files (+3 −1), but CI failed", to follow "Ready to sign". It speaks for the whole stack. */
export function offerVerdict(top: UnitView): string {
  const views = signedWith(top);
  const change = top.unit.manifest?.change;
  const concerns = concernCount(views);
  const checks = views.flatMap(({ unit }) => unit.manifest?.checks ?? []);
  const ci = ciVerdict(views);
  const isUnknown = top.beneath?.some(({ view, landed }) => !view && !landed);
  const passed = checks.some(hasFailed) ? 'required checks passed' : 'checks passed';
  const size =
    views.length > 1 || isUnknown
      ? `a stack of ${plural(1 + (top.beneath ?? []).filter(({ landed }) => !landed).length, 'commit')}`
      : change && stat(change);
  const said = [
    size,
    !isUnknown && (skippedVerdict(checks) ?? (!concerns && !ci.includes('CI failed') && passed)),
    ci && `but ${ci}`,
  ];
  return `${concerns && `, with ${concerns}`}: ${said.filter(Boolean).join(', ')}`;
}

/** " (1 concern, CI failed)", for the title of a change that has been approved. Empty if there is nothing. */
export function lastingDoubts(view: UnitView): string {
  const said = [concernCount([view]), ciVerdict([view])].filter(Boolean);
  return said.length > 0 ? ` (${said.join(', ')})` : '';
}
