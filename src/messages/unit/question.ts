import { KiB } from '../../formats/limits.ts';
import { plural } from '../../formats/text.ts';
import type { RefreshFailure } from '../../unit/events.ts';
import type { Question } from '../../unit/manifest.ts';
import { isUnasked, pendingFeedback } from '../../unit/state.ts';
import type { UnitView } from '../../unit/view.ts';
import { bulletsOf, command, roomIn } from '../format.ts';
import { dotted, paragraphs, sentences } from '../markdown/markup.ts';
import { code, login, prose } from '../markdown/text.ts';
import { targetWords } from '../target-words.ts';
import type { Story } from './endings.ts';

const wording = {
  question: { title: 'The agent has a question', lead: 'The agent asks, in its own words:' },
  plan: { title: 'The agent has a plan to confirm', lead: "The agent's plan, in its own words:" },
};

/** A question or a plan for a single line, where the marks of its headings, lists and emphasis would show as such. */
export const questionLine = (markdown: string): string =>
  markdown
    .replace(/^ *#{1,6} +(.*)/gm, (_, text) => text.trim().replace(/(?<![:.?!])$/, ':'))
    .replace(/^ *(([-*+>] +)+|```.*)/gm, '')
    .replace(/\*\*(\S.*?)\*\*/g, '$1')
    .replace(/\s+/g, ' ')
    .trim();

export function questionStory(view: UnitView, { kind, text }: Question): Story {
  const { unit } = view;
  const how =
    kind === 'plan'
      ? 'To have it go ahead, comment `/agent yes`. For another plan, say after `/agent` what should differ.'
      : 'To answer, comment `/agent <your answer>`.';
  const byName = command(view, 'revise', '<answer>');
  return {
    title: wording[kind].title,
    lead: paragraphs(wording[kind].lead, prose(text, roomIn(view, 24 * KiB))),
    next: sentences(
      isUnasked(unit) && unit.requesters.length === 1
        ? `To answer, comment ${byName}.`
        : `${how} Anyone else who may revise the unit answers with ${byName}.`,
      unit.beforeRevision && `To go back to the change from before this revision, comment ${command(view, 'refresh')}.`,
      `To end the unit, comment ${command(view, 'cancel')}.`,
    ),
  };
}

/** Unlike a status comment it stays, so that the answer below it makes sense. */
export function renderQuestion(view: UnitView, question: Question): string {
  const { title, lead, next } = questionStory(view, question);
  return paragraphs(`❓ **${title}**`, lead, next, dotted(`${code(view.unit.profile)} unit ${code(view.unit.id)}`));
}

export function pendingWords(view: UnitView): string[] {
  const pending = pendingFeedback(view.unit);
  const shown = pending.slice(-roomIn(view, 5));
  const earlier = pending.length - shown.length;
  return [
    ...(earlier > 0 ? [`${plural(earlier, 'earlier comment waits', 'earlier comments wait')} too.`] : []),
    ...shown.map(({ by, text }) => paragraphs(`${login(by.login)} said:`, prose(text, roomIn(view, KiB)))),
  ];
}

/** While feedback waits for the attempt before it to stop. */
export const feedbackStory = (view: UnitView): Story => ({
  title: 'Taking in feedback',
  lead: paragraphs('The agent keeps its work so far, and goes on with this.', ...pendingWords(view)),
  next: `To stop it, comment ${command(view, 'cancel')}.`,
});

export function heldFeedbackStory(view: UnitView, failure: RefreshFailure): Story {
  const kept = 'The work and these words are kept, and nothing can be signed without them.';
  const retry = `To have the task done again on the current head, with every answer and correction, comment ${command(view, 'retry')}.`;
  const refresh = command(view, 'refresh');
  if (failure.cause !== 'conflict') {
    return {
      title: 'The agent cannot go on yet',
      lead: paragraphs(failure.reply, kept, ...pendingWords(view)),
      next: `Once that is settled, comment ${refresh}. ${retry}`,
    };
  }
  return {
    title: 'The agent cannot go on: its work conflicts with a newer push',
    lead: paragraphs(
      `Its work so far conflicts with the ${targetWords(view.unit).basis} in:`,
      bulletsOf(failure.files, 10, (path) => code(path), view),
      kept,
      ...pendingWords(view),
    ),
    next: `${retry} If a push ends the conflict, ${refresh} has the agent go on.`,
  };
}
