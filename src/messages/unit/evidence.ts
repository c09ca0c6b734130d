import { KiB } from '../../formats/limits.ts';
import { generatedLast } from '../../formats/patch.ts';
import { plural } from '../../formats/text.ts';
import { proposalBudget } from '../../policy/rules.ts';
import type { Profile } from '../../policy/schema.ts';
import { type Finding, findingPlace } from '../../unit/findings.ts';
import type { Ledger, Proposal } from '../../unit/gate/ledger.ts';
import { blocks, type Change, type CheckResult, failedSetupOf, hasFailed, type Manifest } from '../../unit/manifest.ts';
import { agentAccount } from '../../unit/packet.ts';
import type { UnitView } from '../../unit/view.ts';
import {
  bulletsOf,
  describeConflict,
  diffUrl,
  duration,
  lineCounts,
  listed,
  roomIn,
  storedSentence,
  unseenIn,
} from '../format.ts';
import { bullets, folded, link, paragraphs, section, sentences } from '../markdown/markup.ts';
import { block, code, prose, words } from '../markdown/text.ts';
import { attachmentNotes } from './attachments.ts';
import { explainsRefusal } from './notes.ts';
import { sinceHeading, sinceLead, sinceView } from './revision.ts';
import { repliesInCheckBytes, repliesSection } from './thread-replies.ts';

export const severityLabels: Record<Finding['severity'], string> = { error: 'Error', warning: 'Warning', info: 'Note' };

const ranks = Object.keys(severityLabels);

export const gravestFirst = <One extends Finding>(findings: One[]): One[] =>
  findings.toSorted((a, b) => ranks.indexOf(a.severity) - ranks.indexOf(b.severity));

const findingLine =
  (view: UnitView) =>
  (finding: Finding): string =>
    `**${severityLabels[finding.severity]}** at ${code(findingPlace(finding))}\n${prose(finding.message, roomIn(view, 600))}`.trim();

/** For a terminal and the page. */
export const checkMark = ({ passed, skipped }: CheckResult): string => (skipped ? '–' : passed ? '✓' : '✗');

export function checkVerdict({
  passed,
  skipped,
  exitCode,
  durationMs,
  failsOnBase,
  flaky,
  required,
  tests,
}: CheckResult): string {
  if (skipped) return 'skipped (it does not apply to this change)';
  const counted = tests && [
    plural(tests.passed + tests.failed, 'test'),
    tests.failed > 0 && `${tests.failed} failed`,
    tests.skipped > 0 && `${tests.skipped} skipped`,
  ];
  const asides = [flaky && 'flaky: only on a retry', required === false && 'advisory', ...(counted ?? [])].filter(
    Boolean,
  );
  const aside = asides.length > 0 ? ` (${asides.join(', ')})` : '';
  if (passed) return `passed in ${duration(durationMs)}${aside}`;
  const how = exitCode === null ? 'was killed' : `failed with exit status ${exitCode}`;
  const base = failsOnBase
    ? ', and fails without this change too'
    : failsOnBase === false
      ? ', but passes without this change'
      : '';
  return `${how} after ${duration(durationMs)}${aside}${base}`;
}

const marks = { passed: '✅', failed: '❌', pending: '⏳', cancelled: '⏹️', skipped: '⏭️' } as const;

const ciOrder = ['failed', 'cancelled', 'pending', 'passed'];

export const ciList = (view: UnitView): string =>
  paragraphs(
    view.ci.length > 0 && "The repository's own CI, on the candidate:",
    bulletsOf(
      view.ci.toSorted((a, b) => ciOrder.indexOf(a.status) - ciOrder.indexOf(b.status)),
      15,
      ({ name, status, url }) => `${marks[status]} ${link(code(name, 100), url)} ${status}`,
      view,
    ),
  );

function markOf(check: CheckResult): string {
  if (check.skipped) return marks.skipped;
  return blocks(check) ? marks.failed : check.passed && !check.flaky ? marks.passed : '⚠️';
}

/** A long script often begins with settings, and ends in the program that matters. */
function commandInBrief(command: string): string {
  const characters = [...command.trim()];
  return characters.length > 120 ? [...characters.slice(0, 35), ' … ', ...characters.slice(-80)].join('') : command;
}

export function checksSection(view: UnitView, { checks, repairs, outcome }: Manifest): string {
  const failed = checks.filter(hasFailed);
  const outputs = failed.filter(({ output }) => output.trim()).slice(0, 3);
  const line = (check: CheckResult) =>
    [
      `${markOf(check)} ${code(check.name)} ${checkVerdict(check)}: ${code(commandInBrief(check.command), 400)}${check.dir ? ` in ${code(check.dir)}` : ''}`,
      bulletsOf(
        check.failing ?? [],
        5,
        ({ name, message }) => `${code(name)} failed${message && `: ${words(message, 160)}`}`,
        view,
      ),
    ]
      .join('\n')
      .trimEnd();
  return section(
    'Checks',
    bulletsOf(
      [...failed, ...checks.filter(({ passed }) => passed), ...checks.filter(({ skipped }) => skipped)],
      20,
      line,
      view,
    ),
    ...outputs.map(({ name, output }) =>
      paragraphs(`The output of ${code(name)} ends:`, block(output, { keep: 'tail', maxBytes: 3 * KiB })),
    ),
    repairs > 0 &&
      (outcome === 'verified'
        ? `It took ${plural(repairs, 'repair')} to get here.`
        : `The agent tried ${plural(repairs, 'repair')}.`),
    ciList(view),
  );
}

function fileLine(file: Change['files'][number]): string {
  const how =
    file.from === undefined
      ? { added: ', new', deleted: ', deleted', modified: '', renamed: '' }[file.status]
      : `, renamed from ${code(file.from)}`;
  const unseen = unseenIn(file);
  return `${sentences(code(file.path, 1000), file.added !== null && lineCounts([file]))}${how}${unseen && `: **${unseen}**`}`;
}

const listedFiles = 20;
const foldedFilesBytes = 20 * KiB;

/** Every path, as far as GitHub's limit allows. Those with something that a diff hides come first. */
function fileList(view: UnitView, { files }: Change, commits: number): string {
  const lines = [...files.filter(unseenIn), ...files.filter((file) => !unseenIn(file))].map(fileLine);
  let room = foldedFilesBytes / commits;
  const more = lines.slice(listedFiles).filter((line) => {
    room -= Buffer.byteLength(line) + 3;
    return room >= 0;
  });
  const unnamed = lines.length - listedFiles - more.length;
  return paragraphs(
    bullets(lines.slice(0, listedFiles)),
    folded(plural(more.length, 'more file'), bullets(more)),
    unnamed > 0 &&
      `**No room is left here to name ${plural(unnamed, 'other file')}.** \`countersign approve\` names all${view.links.page ? `, and so does ${link("the unit's page", view.links.page)}` : ''}.`,
  );
}

function diffBlock(view: UnitView, shares: number): string {
  // Blob ids tell a reader nothing.
  const patch = generatedLast(view.patch).replace(/(?<=\n)index \w+\.\.\w+( \d+)?\n/g, '');
  const maxBytes = Math.max(KiB, Math.floor((16 * KiB) / shares));
  const diff = patch.trim() && block(patch, { language: 'diff', maxBytes });
  return diff.split('\n').length > 80 ? folded('Diff', diff) : diff;
}

/** It gets a third of the room of the whole change, which is what is signed. */
export function sinceSection(view: UnitView, { commits, withDiff }: { commits: number; withDiff: boolean }): string {
  const between = sinceView(view);
  const change = between?.unit.manifest?.change;
  return section(
    sinceHeading,
    sinceLead(view.unit),
    change && fileList(view, change, 3 * commits),
    between && withDiff && diffBlock(between, 3 * commits),
  );
}

/** The `commits` that are shown together share the room that one would have. */
export function changeSection(
  view: UnitView,
  { change, outcome }: Manifest,
  { commits, withDiff }: { commits: number; withDiff: boolean },
): string {
  // An unsafe change may hold a secret.
  if (!change || outcome === 'unsafe-change') return '';
  const url = diffUrl(view) ?? view.links.page;
  return section(
    outcome === 'verified' ? 'Change' : 'Change, which cannot be approved',
    change.conflicts &&
      (change.files.length > 0 ? "Shown is what it adds to git's own merge." : "It adds nothing to git's own merge."),
    bulletsOf(
      change.conflicts ?? [],
      100,
      (conflict) => `**Conflict** in ${code(conflict.path)}: ${words(describeConflict(conflict))}`,
      view,
    ),
    change.conflicts?.length && change.files.length > 0 ? 'Edited:' : '',
    fileList(view, change, commits),
    withDiff && diffBlock(view, commits),
    url && view.patch.trim() && link('Open the whole diff', url),
  );
}

export const criticsSection = (view: UnitView, { critics }: Manifest): string =>
  section(
    'Critics',
    ...critics.map(({ profile, review: { findings } }) =>
      findings.length === 0
        ? `${code(profile)} found nothing.`
        : paragraphs(
            `${code(profile)} still has ${plural(findings.length, 'finding')}:`,
            bulletsOf(gravestFirst(findings), 8, findingLine(view), view),
          ),
    ),
  );

export const proposalOutcomes: Record<Proposal['outcome'], string> = {
  pending: 'waiting',
  done: 'done',
  error: 'failed',
  replayed: 'already done',
  dropped: 'not performed',
  invalid: 'refused as invalid',
  final: 'refused after the end',
  busy: 'refused while another waited',
  denied: 'denied',
  stale: 'refused as stale',
  budget: 'refused over budget',
};

const proposalLine = ({ kind, subject, outcome, reason }: Proposal): string =>
  `${code(`${kind} ${subject}`, 120)} ${proposalOutcomes[outcome]}${reason && `: ${words(reason, 240)}`}`;

export const refusedIn = ({ proposals }: Ledger): Proposal[] =>
  proposals.filter(({ outcome }) => !['pending', 'done', 'error', 'replayed'].includes(outcome));

/** Plain text that leads into the list of refusals. */
export function actionsUsed(ledger: Ledger, budget: Profile['budget']): string {
  const refused = refusedIn(ledger).length;
  return `${ledger.proposals.length} of ${proposalBudget(budget)} proposals and ${ledger.steps} of ${budget.steps} steps used. ${refused || 'None'} refused${refused > 0 ? ':' : '.'}`;
}

export function actionsSection(view: UnitView): string {
  const { unit, packet } = view;
  const { proposals } = unit.ledger;
  if (proposals.length === 0) return '';
  return section(
    'Actions',
    actionsUsed(unit.ledger, packet.policy.rules.profile.budget),
    bulletsOf(refusedIn(unit.ledger), 10, proposalLine, view),
    folded('Every proposal, in order', bulletsOf(proposals, 60, proposalLine, view)),
  );
}

export function notesSection(view: UnitView, { notes, refusedHosts }: Manifest): string {
  // A host that has a note of its own has another remedy.
  const unlisted = refusedHosts.filter((host) => !explainsRefusal(notes.slice(0, roomIn(view, 10)), host));
  return section(
    'Notes',
    bulletsOf(notes, 10, (note) => storedSentence(view, note, 500), view),
    unlisted.length > 0 &&
      `The sandbox was refused ${listed(
        unlisted.map((host) => code(host, 100)),
        'and',
        10,
        view,
      )}. To allow a host, list it under \`network\` in the policy.`,
  );
}

function failureOutput({ failure, checks }: Manifest): string {
  const output = failure?.output.trim();
  if (!output || checks.some((check) => !check.passed && check.output.trim() !== '')) return '';
  return section('The end of the output', block(output, { keep: 'tail', maxBytes: 6 * KiB }));
}

/** In the agent's own words, which prove nothing. */
export function testimony(view: UnitView, manifest: Manifest): string[] {
  const { outcome, plan, answer, review } = manifest;
  const account = outcome === 'no-change' || outcome === 'reported' ? '' : agentAccount(view.packet, manifest);
  return [
    section('Answer', prose(answer ?? '', roomIn(view, 30 * KiB))),
    section('Findings', bulletsOf(gravestFirst(review?.findings ?? []), 40, findingLine(view), view)),
    section('The agent says', prose(account, roomIn(view, 3 * KiB))),
    section('Plan', prose(manifest.question?.kind === 'plan' ? '' : (plan ?? ''), roomIn(view, 4 * KiB))),
  ];
}

export const attachmentsSection = (view: UnitView): string =>
  section(
    'Attachments that the agent did not get',
    bulletsOf(attachmentNotes(view.packet.attachments), 10, (note) => words(note, 800), view),
  );

export const omittedSection = (view: UnitView): string =>
  section(
    'What the agent was not told',
    bulletsOf(view.packet.context?.omitted ?? [], 10, (note) => words(note, 500), view),
  );

/** What the host saw and what the agent said, the most telling first. */
export function evidenceSections(view: UnitView, { withAccount }: { withAccount: boolean }): string[] {
  const { manifest } = view.unit;
  if (!manifest) return [actionsSection(view)];
  const commits = (view.beneath?.length ?? 0) + 1;
  const printed = failedSetupOf(manifest)?.output.trim();
  const facts = [changeSection(view, manifest, { commits, withDiff: true }), checksSection(view, manifest)];
  return [
    section('The end of the output of setup', printed && block(printed, { keep: 'tail', maxBytes: 4 * KiB })),
    failureOutput(manifest),
    sinceSection(view, { commits, withDiff: true }),
    ...(manifest.outcome === 'verified' ? facts : facts.toReversed()),
    criticsSection(view, manifest),
    repliesSection(manifest, repliesInCheckBytes / commits),
    notesSection(view, manifest),
    attachmentsSection(view),
    omittedSection(view),
    ...testimony(view, manifest).filter((part) => withAccount || !part.startsWith('### The agent says')),
    actionsSection(view),
  ];
}
