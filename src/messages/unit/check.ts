import { KiB } from '../../formats/limits.ts';
import { headBytes } from '../../formats/text.ts';
import type { Ending } from '../../unit/events.ts';
import type { Finding } from '../../unit/findings.ts';
import { intentOf } from '../../unit/gate/action.ts';
import { attestationRef } from '../../unit/names.ts';
import { sentenceOf } from '../../unit/packet.ts';
import { dollars } from '../../unit/spend/budget.ts';
import { hasRefusedSecret, isFinal } from '../../unit/state.ts';
import { hasChecks } from '../../unit/target-rules.ts';
import type { UnitView } from '../../unit/view.ts';
import { cost, duration, effort, targetUrl, tokens } from '../format.ts';
import { defuse } from '../markdown/defuse.ts';
import { bullets, dotted, fence, folded, link, paragraphs, section } from '../markdown/markup.ts';
import { code, prose, words } from '../markdown/text.ts';
import { introduction } from './account.ts';
import { terminalWarnings } from './candidate.ts';
import { coveredList, coveredSections, placeInStack, stackMarkers } from './covered.ts';
import { evidenceSections, gravestFirst } from './evidence.ts';
import { hidden } from './hidden.ts';
import { sandboxWarning } from './notices.ts';
import { picturesLink } from './pictures.ts';
import { refusedAttestation } from './push-refusals.ts';
import { request, taskBytes } from './request.ts';
import { toldSince } from './revision.ts';
import { howToSign, subjectSection } from './signing.ts';
import { wasChecked } from './skipped.ts';
import { isWorking, needsSignature, storyOf } from './story.ts';
import { repliesAsText } from './thread-replies.ts';

type CheckPlace = 'head' | 'candidate' | 'earlier';

type UnitButton = { label: string; description: string; identifier: 'retry' | 'refresh' | 'reject' };

type CheckRendering = {
  status: 'in_progress' | 'completed';
  conclusion: 'action_required' | 'success' | 'neutral' | null;
  title: string;
  summary: string;
  buttons: UnitButton[];
  annotations: ReturnType<typeof annotate>;
};

/** GitHub's limit is 65,535. The rest is room for a comment's heading, mentions and hidden markers. */
const summaryBytes = 64_000;

/**
 * A pure function of the view, with no clock: every changed byte costs a write to GitHub. With a `heading`, the summary
 * is a comment: it holds that heading, and folds a candidate's evidence.
 */
export function renderCheck(view: UnitView, place: CheckPlace, heading = ''): CheckRendering {
  const { unit } = view;
  if (place === 'earlier' || (place === 'candidate' && unit.state !== 'landed')) return pointer(view, place);
  const { title, lead, next, offer } = storyOf(view);
  if (isWorking(unit)) {
    const progress = unit.manifest ? null : view.progress;
    const phase = progress?.reconnecting ? 'reconnecting to the runner' : progress?.phase;
    return {
      status: 'in_progress',
      conclusion: null,
      title: titleOf(phase && phase !== 'work' ? `${title}: ${phase}` : title),
      summary: paragraphs(
        heading,
        sandboxWarning(view),
        request(view),
        lead,
        progress && live(view, progress),
        next,
        footer(view),
      ),
      buttons: [],
      annotations: [],
    };
  }
  const signing = needsSignature(view);
  const subject = signing ? subjectSection(view) : '';
  const brief = subject.split('\n').length <= 40;
  const how = signing && howToSign(view, { fold: true });
  const { start, more, asked } = introduction(view);
  const background = offer ? section('Background', asked, offer.details, facts(view)) : '';
  const top = offer
    ? paragraphs(
        start,
        !heading && more,
        heading,
        sandboxWarning(view),
        offer.warnings,
        picturesLink(view),
        coveredList(view),
        brief && subject,
        how,
        heading && more,
        heading ? folded('How to revise or reject it', next) : next,
        !brief && subject,
        !heading && background,
      )
    : paragraphs(
        heading,
        sandboxWarning(view),
        request(view),
        lead,
        picturesLink(view),
        facts(view),
        coveredList(view),
        brief && subject,
        section('What to do next', how, next),
        !brief && subject,
      );
  const sections = [
    heading && background,
    ...(hasRefusedSecret(unit) ? [] : evidenceSections(view, { withAccount: !offer || !asked })),
    audit(view),
    wholeTask(view),
  ];
  const findings = unit.head === unit.terms.base ? unit.manifest?.review?.findings : undefined;
  return {
    status: 'completed',
    conclusion:
      signing || unit.state === 'awaiting-answer' ? 'action_required' : unit.state === 'landed' ? 'success' : 'neutral',
    title: titleOf(title),
    summary: assemble(view, top, sections, Boolean(heading && unit.candidate)),
    buttons: buttonsFor(view),
    annotations: annotate(findings ?? []),
  };
}

const titleOf = (text: string): string => headBytes(defuse(text).replace(/\s+/g, ' '), 200);

/** The statement, the commits that it covers and the next step are in `top`, which is never cut. A section that does not fit is left out whole. */
function assemble(view: UnitView, top: string, sections: string[], fold: boolean): string {
  const omission = `Some details did not fit here. ${link("The unit's page", view.links.page)} and \`countersign show\` have them all.`;
  const left = (...parts: string[]) =>
    summaryBytes - Buffer.byteLength(paragraphs(top, omission, footer(view), ...parts));
  const beneath = view.beneath?.length ?? 0;
  const marker = beneath
    ? stackMarkers(view, left() / 3)
    : ([actionMarker(view), evidenceMarker(view)].find((one) => one && left(one) >= 0) ?? '');
  const covered =
    beneath > 0 &&
    paragraphs(
      coveredSections(view, (left(marker) * beneath) / (beneath + 1) - KiB, { diffs: true }),
      `### ${placeInStack(view, beneath)}: this unit's own`,
    );
  const kept: string[] = [];
  for (const part of sections) if (left(marker, covered || '', ...kept, part) >= 0) kept.push(part);
  const evidence = fold ? [folded('The diff, its checks and other details', paragraphs(...kept))] : kept;
  return paragraphs(top, covered, ...evidence, kept.length < sections.length && omission, footer(view), marker);
}

/** Lets `countersign approve` show the very action whose digest the statement holds. */
function actionMarker({ unit }: UnitView): string {
  const action = unit.state === 'blocked' && unit.ledger.pending?.action;
  return action ? hidden('action', intentOf(action)) : '';
}

/** Lets `countersign approve` show the evidence, what is untested, and the replies to review threads. */
function evidenceMarker(view: UnitView): string {
  const { unit } = view;
  if (unit.state !== 'awaiting-approval' || !unit.manifest) return '';
  const { evidence, replies } = unit.manifest;
  const skipped = terminalWarnings(view);
  const since = toldSince(unit);
  return paragraphs(
    since && hidden('since', since),
    evidence && hidden('evidence', evidence),
    skipped && hidden('skipped', skipped),
    replies && hidden('replies', repliesAsText(unit.manifest)),
  );
}

function audit({ unit }: UnitView): string {
  const { state, candidate } = unit;
  const refused = refusedAttestation(unit);
  if (refused) return section('Attestation', refused);
  if (state !== 'landed') return '';
  const steps = [
    `git fetch origin '${attestationRef('*')}:${attestationRef('*')}'`,
    ...(unit.terms.adopts ?? [candidate.commit]).map(
      (commit) => `countersign verify ${commit} --allowed-signers <file>`,
    ),
  ];
  return section('Attestation', 'To verify this landing in a clone:', fence(steps.join('\n'), 'sh'));
}

function wholeTask({ packet }: UnitView): string {
  const task = prose(sentenceOf(packet), 12 * KiB);
  return task === prose(sentenceOf(packet), taskBytes) ? '' : folded('More of the task', task);
}

function facts(view: UnitView): string {
  const { manifest, revision } = view.unit;
  if (!manifest) return '';
  const { name, model } = manifest.agent;
  const spent = effort(view);
  if (view.packet.adopts) return dotted('No agent ran', spent.time);
  const agent = `Agent ${code(name)}${model ? ` with ${code(model)}` : ''}`;
  return dotted(agent, spent.time, spent.cost, spent.tokens, revision > 0 && `over ${revision + 1} runs`);
}

function live({ packet }: UnitView, { activity, elapsedMs, usage, reconnecting }: NonNullable<UnitView['progress']>) {
  const { minutes, usd } = packet.policy.rules.profile.budget;
  const spend = usage.costUsd === null ? 'unknown' : `${cost([usage])} (limit ${dollars(usd)})`;
  return bullets([
    reconnecting && '**The runner has gone quiet.** If it does not come back, another takes over.',
    activity.trim() && `${reconnecting ? 'Last seen' : 'Now'}: ${words(activity)}`,
    `Time: ${duration(elapsedMs)} (limit ${minutes} min)`,
    `Spend: ${dotted(spend, tokens([usage]))}`,
  ]);
}

const footer = ({ unit, links }: UnitView): string =>
  `---\n\n${dotted(`Unit ${code(unit.id)}`, links.page && link('Timeline and details', links.page))}`;

/** Worded to stay true whatever becomes of the unit, so that it is written once. */
function pointer(view: UnitView, place: 'candidate' | 'earlier'): CheckRendering {
  const { id, number, manifest } = view.unit;
  const where = link(`pull request #${number}`, targetUrl(view));
  const [title, text] =
    place === 'candidate'
      ? [
          `Candidate for pull request #${number}`,
          `An agent made this commit for unit ${code(id)}, and it ${wasChecked(manifest?.checks)}. It lands only with a reviewer's approval. The check on ${where} says where it stands.`,
        ]
      : [
          'Superseded',
          `Unit ${code(id)} has moved on from this commit, and nothing here can be approved. The check on ${where} says where it stands.`,
        ];
  // Critics read the candidate, so their line numbers fit no other commit.
  const findings = place === 'candidate' ? manifest?.critics.flatMap(({ review }) => review.findings) : undefined;
  const summary = paragraphs(sandboxWarning(view), text);
  return {
    status: 'completed',
    conclusion: 'neutral',
    title,
    summary,
    buttons: [],
    annotations: annotate(findings ?? []),
  };
}

const levels = { info: 'notice', warning: 'warning', error: 'failure' } as const;

const annotate = (findings: Finding[]) =>
  gravestFirst(findings)
    .slice(0, 50)
    .map(({ path, line, startLine, severity, message }) => ({
      path,
      ...(startLine !== undefined && { startLine }),
      line,
      level: levels[severity],
      message: headBytes(defuse(message), 4 * KiB),
    }));

const retry: UnitButton = { identifier: 'retry', label: 'Retry', description: 'Do the task again on the current head' };
const refresh: UnitButton = {
  identifier: 'refresh',
  label: 'Refresh',
  description: 'Re-apply and re-check, no model call',
};
const reject: UnitButton = { identifier: 'reject', label: 'Reject', description: 'End this unit and land nothing' };

const beyondRetry: Ending['cause'][] = [
  'reported',
  'handed-over',
  'closed',
  'merged',
  'taken',
  'gone',
  'already-applied',
  'outdated',
];

function buttonsFor(view: UnitView): UnitButton[] {
  const { state, ending } = view.unit;
  if (!hasChecks(view.unit)) return [];
  if (isFinal(state)) return ending && !beyondRetry.includes(ending.cause) ? [retry] : [];
  if (state === 'stale' || state === 'unverified') return [refresh, retry, reject];
  if (state === 'awaiting-answer') return [reject];
  if (!needsSignature(view) || state === 'needs-review') return [];
  return [
    state === 'blocked' ? { ...reject, label: 'Refuse action', description: 'The agent is told, and goes on' } : reject,
  ];
}
