import { KiB } from '../../formats/limits.ts';
import { plural } from '../../formats/text.ts';
import type { VoidReason } from '../../unit/events.ts';
import { barredFrom } from '../../unit/state.ts';
import { isLanding, type ResolveStatement, type Statement, signingCommand } from '../../unit/statement.ts';
import type { UnitView } from '../../unit/view.ts';
import { floorNote } from '../floor.ts';
import { bulletsOf, command, listed, moment, targetUrl } from '../format.ts';
import { bullets, fence, folded, link, paragraphs, section } from '../markdown/markup.ts';
import { block, code, login } from '../markdown/text.ts';
import { adoptedSection } from './adoption.ts';

export const voidReasons: Record<VoidReason, string> = {
  edited: 'it was edited',
  deleted: 'it was deleted',
  dismissed: 'the review was dismissed',
  ineligible: 'they may no longer approve this unit',
  'key-withdrawn': 'its key is no longer trusted',
  expired: 'the statement that it is for has expired',
  superseded: 'it is for a higher unit too, and that stack has changed since',
};

const roles: Record<string, string> = {
  write: 'anyone with write access',
  maintain: 'a maintainer',
  admin: 'an admin',
  codeowners: 'a code owner',
};

const reviewer = (entry: string): string =>
  roles[entry] ?? (entry.includes('/') ? `a member of ${code(entry)}` : login(entry));

/** Who has approved, and who still must. */
export function tally(view: UnitView): string {
  const { unit, packet, owedOwners } = view;
  const { approval: rules } = packet.policy.rules;
  const { reviewers } = rules;
  const { approvals, voided, terms, state } = unit;
  const barred = barredFrom(unit, rules).filter((one) => !one.login.endsWith('[bot]'));
  const missing = (state === 'needs-review' ? 1 : terms.quorum) - approvals.length;
  const except =
    barred.length === 0
      ? ''
      : ` (not ${listed(
          barred.map((one) => login(one.login)),
          'or',
        )}, who asked)`;
  const noun = `${approvals.length > 0 ? 'more ' : ''}${terms.signed || state !== 'awaiting-approval' ? 'signature' : 'approval'}`;
  const given = approvals.map(({ by, signature }) => `${login(by.login)}${signature ? '' : ' (unsigned)'}`);
  const lapsed = voided.filter(({ approval }) => !approvals.some(({ by }) => by.id === approval.by.id)).slice(-5);
  return [
    bullets([
      given.length > 0 && `Approved by ${listed(given, 'and', 20, view)}.`,
      missing > 0 && `Needs ${plural(missing, noun)} from ${listed(reviewers.map(reviewer), 'or')}${except}.`,
      floorNote(packet.policy.rules),
    ]),
    bulletsOf(
      owedOwners,
      5,
      (owners) =>
        `Needs a code owner: ${listed(
          owners.map((owner) => code(owner, 100)),
          'or',
          5,
          view,
        )}.`,
      view,
    ),
    bullets(
      lapsed.map(
        ({ approval: { by, source }, reason }) =>
          `The ${link('approval', source.url)} by ${login(by.login)} no longer counts: ${voidReasons[reason]}.`,
      ),
    ),
  ]
    .filter(Boolean)
    .join('\n');
}

export const approveCommand = (view: UnitView, options = ''): string =>
  block(`countersign approve ${targetUrl(view)} ${view.unit.id} ${options}`, { language: 'sh' });

/** The comment that approves with no key, where the policy allows that. */
export function unsignedApproval({ unit }: UnitView): string {
  const [statement] = unit.statements;
  if (unit.terms.signed || !isLanding(statement)) return '';
  return fence(`/agent approve ${unit.id} ${statement.candidate.slice(0, 12)}`);
}

export const signInBrowser = ({ links }: UnitView): string =>
  links.sign ? `**${link('Review and sign in your browser', links.sign)}**, with a passkey.` : '';

const toSign = (statement: Statement): string => fence(signingCommand(statement), 'sh');

const decisions: Record<ResolveStatement['decision'], string> = {
  replan: '**To go on,** leaving what was found untouched and working under a new name',
  abort: '**To fail the unit** and keep the evidence',
};

const fields = (record: object): string =>
  block(
    Object.entries(record)
      .map(([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`)
      .join('\n'),
    { maxBytes: 2 * KiB },
  );

/** What a signature would be about, where the candidate's diff does not say it. */
export function subjectSection(view: UnitView): string {
  const { unit } = view;
  const { conflict, pending } = unit.ledger;
  if (unit.state === 'needs-review' && conflict) {
    const { kind, args } = conflict.action;
    return section(
      'Both sides',
      `The App intended ${code(kind)} with:`,
      fields(args),
      'It found:',
      fields(conflict.observed),
    );
  }
  if (unit.terms.adopts) return adoptedSection(view);
  if (unit.state !== 'blocked' || !unit.preview) return '';
  const language = pending?.action.risk === 'write' ? 'diff' : '';
  return section('Proposed', block(unit.preview, { language, maxBytes: 20 * KiB }));
}

/** The easiest first. Signing by hand is not among them, since only the check has the statement. */
export function waysToSign(view: UnitView): string[] {
  const unsigned = unsignedApproval(view);
  const shown = view.unit.state === 'blocked' ? 'action' : 'diff';
  return [
    signInBrowser(view),
    unsigned && `To approve with no key, read the change and post this comment:\n\n${unsigned}`,
    `To read the ${shown} and sign:\n\n${approveCommand(view)}`,
  ].filter(Boolean);
}

/** Whether the tally says more than that one approval is needed. */
export const hasTallyNews = ({ unit, owedOwners }: UnitView): boolean =>
  unit.terms.quorum > 1 || unit.approvals.length + unit.voided.length + owedOwners.length > 0;

/** Every way to give the signature that the unit waits for, with each whole statement. `fold` leaves only the easiest open. */
export function howToSign(view: UnitView, { fold = false } = {}): string {
  const { unit, packet } = view;
  const [first] = unit.statements;
  if (!first) return 'The statement to sign will appear here in a moment.';
  const key = packet.policy.rules.approval.keys
    ? 'your key that the policy pins'
    : 'an SSH signing key on your GitHub account';
  const terms = `${tally(view)}\n- Valid until ${moment(first.expires)}. After that, a fresh statement appears here.`;
  if (first.action === 'resolve') {
    const choices = unit.statements.filter((statement) => statement.action === 'resolve');
    return paragraphs(
      'Find out who changed it, then sign one decision.',
      signInBrowser(view),
      ...choices.flatMap(({ decision }) => [`${decisions[decision]}:`, approveCommand(view, `--decision ${decision}`)]),
      terms,
      `To sign by hand, run one of these with ${key}.`,
      ...choices.flatMap((choice) => [
        `Post its output below ${command(view, 'resolve', choice.decision)}:`,
        toSign(choice),
      ]),
    );
  }
  const [easiest, ...others] = waysToSign(view);
  const isTallyOpen = !fold || hasTallyNews(view);
  const rest = paragraphs(
    ...others,
    `To sign by hand, run this with ${key}:`,
    toSign(first),
    'Then post this comment, with the signature below it:',
    fence(`/agent approve ${unit.id}`),
    !isTallyOpen && terms,
  );
  return paragraphs(easiest, isTallyOpen && terms, fold ? folded('Who may sign, and other ways to do it', rest) : rest);
}
