import { KiB } from '../../formats/limits.ts';
import { hasPendingFeedback, type State, type Unit } from '../../unit/state.ts';
import type { UnitView } from '../../unit/view.ts';
import { bulletsOf, diffUrl, targetUrl } from '../format.ts';
import { dotted, folded, link, paragraphs } from '../markdown/markup.ts';
import { code, words } from '../markdown/text.ts';
import { changeName, introduction } from './account.ts';
import { renderCheck } from './check.ts';
import { coveredList, coveredSections } from './covered.ts';
import { outcomeTitle } from './endings.ts';
import { sandboxWarning } from './notices.ts';
import { picturesLink } from './pictures.ts';
import { whoAsked } from './request.ts';
import { hasTallyNews, signInBrowser, tally, waysToSign } from './signing.ts';
import { isWorking, needsSignature, storyOf } from './story.ts';

const working = { mark: '⏳', label: 'working' };

export const states: Record<State, { mark: string; label: string }> = {
  queued: { ...working, label: 'queued' },
  running: working,
  blocked: { mark: '✍️', label: 'paused for a signature' },
  'awaiting-answer': { mark: '❓', label: 'awaiting an answer' },
  'awaiting-approval': { mark: '✍️', label: 'awaiting approval' },
  stale: { mark: '🔄', label: 'stale' },
  unverified: { mark: '⚠️', label: 'unverified' },
  'needs-review': { mark: '⚠️', label: 'frozen by a conflict' },
  landed: { mark: '✅', label: 'landed' },
  'handed-over': { mark: '📦', label: 'handed over' },
  reported: { mark: '💬', label: 'reported' },
  rejected: { mark: '🚫', label: 'rejected' },
  cancelled: { mark: '⏹️', label: 'cancelled' },
  failed: { mark: '⚠️', label: 'failed' },
};

const headingOf = (view: UnitView): string => `${states[view.unit.state].mark} **${words(storyOf(view).title)}**`;

/** An issue shows no checks, so there the comment has all that a check would. */
export const renderCheckAsComment = (view: UnitView): string => renderCheck(view, 'head', headingOf(view)).summary;

/** The unit's comment on a pull request. An offer is read in a notification, so about 70 words stand before its folds. */
export function renderStatus(view: UnitView): string {
  const { unit, links } = view;
  const { lead, next, offer } = storyOf(view);
  const check = link('Check', links.check ?? `${targetUrl(view)}/checks`);
  const diff = !isWorking(unit) && diffUrl(view);
  const places = dotted(check, diff && link('Diff', diff), !isWorking(unit) && picturesLink(view));
  const name = dotted(links.page && link('Details', links.page), `${code(unit.profile)} unit ${code(unit.id)}`);
  if (!offer) {
    return paragraphs(
      headingOf(view),
      sandboxWarning(view),
      unit.candidate && !isWorking(unit) ? changeName(view) : unit.when && `${whoAsked(unit)}.`,
      lead,
      needsSignature(view) && askForSignature(view),
      next,
      dotted(places, name),
    );
  }
  const { start, more, asked } = introduction(view);
  const [easiest, ...others] = waysToSign(view);
  const isTallyOpen = hasTallyNews(view);
  return paragraphs(
    start,
    dotted(headingOf(view), places),
    sandboxWarning(view),
    offer.warnings,
    coveredList(view),
    easiest,
    isTallyOpen && tally(view),
    more,
    folded(
      'Details, and how to revise or reject it',
      paragraphs(
        next,
        asked,
        offer.details,
        !isTallyOpen && tally(view),
        ...others,
        name,
        coveredSections(view, 30 * KiB, { diffs: false }),
      ),
    ),
  );
}

const askForSignature = (view: UnitView): string =>
  view.unit.state === 'needs-review'
    ? paragraphs(signInBrowser(view), 'The check has both sides, and the statement for each decision.', tally(view))
    : paragraphs(waysToSign(view)[0], tally(view));

/** The reply to `/agent status`: open units first, and among equals the newest. */
export function renderStatusList(units: { unit: Unit; task: string }[]): string {
  if (units.length === 0) return 'There are no units yet. Comment `/agent help` to see how to start one.';
  const ordered = units.toSorted(
    ({ unit: a }, { unit: b }) => Number(a.endedAt !== null) - Number(b.endedAt !== null) || b.openedAt - a.openedAt,
  );
  const line = ({ unit, task }: (typeof units)[number]) => {
    const { mark, label } = states[unit.state];
    const ended = (unit.state === 'unverified' || unit.ending?.cause === 'outcome') && unit.manifest;
    const refused = unit.candidateRefusal ? ' (GitHub refused the push)' : '';
    const why = hasPendingFeedback(unit)
      ? ' (with feedback that its agent has not had)'
      : ended
        ? ` (${outcomeTitle(ended).toLowerCase()})`
        : refused;
    return `${mark} ${code(unit.id)} **${label}**${why}. ${whoAsked(unit)}${task.trim() ? `: ${words(task, 120)}` : '.'}`;
  };
  return paragraphs('Units here:', bulletsOf(ordered, 50, line));
}

export const approvalIsNoSignature = (view: UnitView): string =>
  paragraphs(
    `GitHub's approval does not land the change that ${code(view.unit.id)} is waiting with.`,
    coveredList(view),
    ...waysToSign(view),
  );
