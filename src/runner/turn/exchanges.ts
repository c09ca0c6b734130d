import { type Part, paragraphs } from '../../messages/markdown/markup.ts';
import type { Profile } from '../../policy/schema.ts';
import { type Exchange, exchangesOf, hasEarlierChange, type Packet } from '../../unit/packet.ts';
import { section, untrusted } from './marking.ts';
import { askingFiles } from './phase-result.ts';

/** How an agent hands in a question or a plan. */
function waysToAsk({ tools }: Profile) {
  if (tools === 'governed') return { question: 'call ask_question', plan: 'call ask_question with `plan: true`' };
  const write = (name: string) => `write it as Markdown to $COUNTERSIGN_OUT/${name} and end your turn`;
  return { question: write(askingFiles.question), plan: write(askingFiles.plan) };
}

const decide =
  'Where the task leaves a choice open, decide for yourself, and say in your last message what you assumed.';

/** When an agent in the work phase may ask, and how. */
export function askingRule(packet: Packet, profile: Profile): string {
  if (packet.unattended) return `Nobody can answer questions or approve a plan. ${decide}`;
  const { question, plan } = waysToAsk(profile);
  const exchanges = exchangesOf(packet);
  // Until there is a change, a later question or correction does not settle an earlier plan.
  const isPlanOpen = (hasEarlierChange(packet) ? exchanges.slice(-1) : exchanges).some(
    (one) => one.question?.kind === 'plan',
  );
  return paragraphs(
    `${decide} Ask only where a wrong guess would waste the work and neither the repository nor the discussion has the answer. Then put all you need to know into one short question that names the options, and ${question}. Your files are kept, and you go on once a person has answered.`,
    isPlanOpen
      ? `Begin the work only if your plan was agreed to, perhaps with small changes that you can follow. If the answer asks for another plan, doubts this one or only asks about it, change no file: make a plan that meets it, and ${plan}.`
      : `If you were asked to show a plan before the work, and have shown none, change no file: make the plan, and ${plan}.`,
  );
}

export const nobodyAnswersPrompt = `## Nobody can answer\n\nThis task runs unattended, so do the work now. ${decide}\n`;

function told({ question, feedback }: Exchange, who: string): string {
  if (!question) return paragraphs('The requester then added:', feedback);
  const lead = `${who} ${question.kind === 'plan' ? 'showed this plan' : 'asked'}:`;
  return paragraphs(lead, untrusted(question.text), 'The answer was:', feedback);
}

/**
 * All that people have said since the task, with what it answers. An agent that resumes gets it too, since one that
 * was stopped early may not have saved its last prompt. `failedChecks` is what the earlier try failed.
 */
export function exchangesSoFar(packet: Packet, isCritic: boolean, failedChecks: readonly string[]): Part {
  const { previous } = packet;
  const exchanges = exchangesOf(packet);
  const latest = exchanges.pop();
  if (!previous || !latest) return false;
  if (isCritic) return section('Revision', ...[...exchanges, latest].map((one) => told(one, 'The agent')));
  const kept = hasEarlierChange(packet)
    ? 'Your changes so far are in place, on top of anything that was pushed meanwhile. Ignored files, installed packages and running programs are not kept.'
    : 'No file has been changed so far.';
  const stopped = `You were stopped at work, perhaps in the middle of a command. ${kept} Go on with this correction. Where it differs from what came before, it holds, also for work that you have done already:`;
  return paragraphs(
    section('Since the task was given, oldest first', ...exchanges.map((one) => told(one, 'You'))),
    latest.question
      ? section(`The answer to your ${latest.question.kind}`, told(latest, 'You'), kept)
      : previous.interrupted
        ? section('Correction', stopped, latest.feedback)
        : section(
            'Revision',
            'An earlier try is already applied. Revise it as follows:',
            latest.feedback,
            ...failedChecks,
            hasEarlierChange(packet) &&
              "Your last message replaces the earlier one, also in the commit. So begin it with the whole change's subject again, even if you alter nothing now, and say afterwards what you made of this feedback.",
          ),
  );
}
