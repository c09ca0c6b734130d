import { sentenceOf } from '../../unit/packet.ts';
import { isUnasked, type Unit } from '../../unit/state.ts';
import type { UnitView } from '../../unit/view.ts';
import { link, paragraphs } from '../markdown/markup.ts';
import { code, login, prose } from '../markdown/text.ts';

/** How much of a task leads a check. */
export const taskBytes = 700;

const occasions: Record<NonNullable<Unit['when']>, string> = {
  opened: 'The opening of this pull request',
  pushed: 'A push',
  'check-failed': 'A failed check',
  conflict: 'A conflict with the base branch',
  schedule: 'A schedule',
  labeled: 'added a label',
  'changes-requested': 'requested changes',
};

/** With no full stop. */
export function whoAsked(unit: Unit): string {
  const { requester, cause, when, profile, terms } = unit;
  const what = terms.other
    ? `a merge by ${code(profile)}`
    : terms.adopts
      ? `an adoption, with the checks of ${code(profile)}`
      : code(profile);
  if (!when) return `${login(requester.login)} ${link('asked', cause.url)} for ${what}`;
  const occasion = link(occasions[when], cause.url);
  return isUnasked(unit)
    ? `${occasion} started ${what}`
    : `${login(requester.login)} ${occasion}, which started ${what}`;
}

const shownExchanges = 5;

/** The feedback before the latest, since a last "yes" says little. All of it shares `maxBytes`. */
function earlierFeedback({ previous }: UnitView['packet'], maxBytes: number): string {
  const all = previous?.exchanges ?? [];
  const shown = all.slice(-shownExchanges);
  return paragraphs(
    all.length > shown.length && `Only the last ${shown.length} of ${all.length} earlier pieces of feedback follow.`,
    ...shown.flatMap(({ question, feedback }) => [
      question ? `The agent's ${question.kind} was answered:` : 'The agent was then told:',
      prose(feedback, Math.floor(maxBytes / shown.length)),
    ]),
  );
}

/** Who gave the feedback in the packet with this digest, and their words. Empty if it holds none. */
export function feedbackIn(unit: Unit, digest: string, packet: UnitView['packet'], maxBytes: number): string {
  const feedback = packet.previous?.reason === 'revise' && prose(packet.previous.feedback, maxBytes);
  const reviser = unit.revisers.get(digest);
  const did = packet.previous?.question
    ? 'answered'
    : packet.previous?.interrupted
      ? 'corrected the agent'
      : 'asked for this revision';
  // Words that came close together are one piece of feedback.
  const together = unit.feedback.filter((one) => one.packet === digest).map(({ by }) => by.login);
  const speakers = [...new Set([...together, reviser?.login ?? ''])].map((name) => login(name));
  return feedback ? paragraphs(`${speakers.join(' and ')} ${did}:`, feedback) : '';
}

/** Who asked for what. */
export function request({ unit, packet }: UnitView, maxBytes = taskBytes): string {
  const task = prose(sentenceOf(packet), maxBytes);
  const feedback = feedbackIn(unit, unit.terms.packet, packet, maxBytes);
  return paragraphs(`${whoAsked(unit)}${task ? ':' : '.'}`, task, earlierFeedback(packet, maxBytes), feedback);
}
