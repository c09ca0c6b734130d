// What a change is, in the words of its agent or else of whoever asked for it. Those words always stand in a quotation.
import { KiB } from '../../formats/limits.ts';
import { headBytes } from '../../formats/text.ts';
import { closingWords, splitAccount } from '../../unit/commit-message.ts';
import { agentAccount, sentenceOf } from '../../unit/packet.ts';
import { hasRefusedSecret } from '../../unit/state.ts';
import type { UnitView } from '../../unit/view.ts';
import { bulletsOf } from '../format.ts';
import { blockQuote, folded, paragraphs } from '../markdown/markup.ts';
import { code, prose, words } from '../markdown/text.ts';
import { request, whoAsked } from './request.ts';

const subjectLength = 100;
/** About 30 words. A first sentence may be longer, up to `sentenceLength`. */
const startLength = 180;
const sentenceLength = 400;

/** How much of `markdown` is whole sentences that fit, before any code block. */
function endOfStart(markdown: string): number {
  const [text = ''] = markdown.slice(0, sentenceLength + 50).split(/^ *(?:```|~~~)/m, 1);
  // A line that was only wrapped ends no sentence, and a heading belongs to what follows it.
  const flowing = text
    .replace(/^#+ .*\s*/gm, (heading) => ' '.repeat(heading.length))
    .replace(/(?<!\n)\n(?!\n| *([-*+]|\d+\.) )/g, ' ');
  const ends = [...new Intl.Segmenter('en', { granularity: 'sentence' }).segment(flowing)]
    .filter(({ segment }) => /\p{L}/u.test(segment))
    .map(({ index, segment }) => index + segment.trimEnd().length);
  return ends.findLast((end) => end <= startLength) ?? ends.find((end) => end <= sentenceLength) ?? 0;
}

/** English only. An account that words its caveat otherwise still has it in the fold. */
const admits =
  /\b(guess(ed)?|assum(ed?|ption)|caveat|unsure|un(tested|verified)|not (been )?(sure|tested|verified)|(could|did|have) ?n[o'’]t (run|test|check|verif|confirm))/i;

/** The first sentence outside code blocks in which the agent admits to a guess or to unchecked work. */
function caveatIn(markdown: string): string {
  const blocks = markdown.replace(/^ *```.*?(\n *```|(?!.))/gms, '').split(/\n(?=\n| *(?:[-*+]|\d+\.) )/);
  const block = blocks.find((one) => admits.test(one))?.replace(/^#+ .*|\s+/g, ' ') ?? '';
  for (const { segment } of new Intl.Segmenter('en', { granularity: 'sentence' }).segment(block.slice(-8 * KiB)))
    if (admits.test(segment)) return segment.trim();
  return '';
}

function restOf(more: string): string {
  const shown = prose(more, 3 * KiB);
  const end = shown !== prose(more, 6 * KiB) && prose(closingWords(more), KiB);
  return paragraphs(shown, end && 'It ends:', end);
}

/** Undefined if the agent gave none. What a `command` agent prints is a log. */
function partsOf({ unit, packet }: UnitView) {
  if (!unit.manifest || packet.policy.rules.profile.agent === 'command' || hasRefusedSecret(unit)) return undefined;
  const said = agentAccount(packet, unit.manifest).trim();
  const split = splitAccount(said);
  const { subject, rest } = split.subject.length > subjectLength ? { subject: '', rest: said } : split;
  const end = endOfStart(rest);
  if (!subject && end === 0)
    return said ? { subject, start: `${headBytes(said, startLength)}…`, more: said } : undefined;
  return { subject: subject && `**${words(subject, KiB)}**`, start: rest.slice(0, end), more: rest.slice(end).trim() };
}

/**
 * `start` opens the request for a signature. `more` is the rest of the agent's account, folded, and `asked` is the
 * request. `asked` is empty if the agent gave no account, since `start` is then the request.
 */
export function introduction(view: UnitView): { start: string; more: string; asked: string } {
  const { merge, adopts } = view.packet;
  const account = partsOf(view);
  const merges = merge && `**Merge ${code(merge.from)} into ${code(merge.onto)}**`;
  if (!account) {
    const adopted = adopts && blockQuote(bulletsOf(adopts.commits, 3, ({ subject }) => words(subject, 100), view));
    return { start: paragraphs(merges, request(view), adopted), more: '', asked: '' };
  }
  const { subject, start, more } = account;
  const caveat = admits.test(start) ? '' : caveatIn(more);
  const quotation = [
    subject && blockQuote(subject),
    prose(start, 2 * KiB),
    prose(caveat && `… ${caveat}`, sentenceLength),
  ]
    .filter(Boolean)
    .join('\n>\n');
  return {
    start: paragraphs(merges, `The agent says${more && ' (continued below)'}:`, quotation),
    more: folded('The rest of what the agent says', restOf(more)),
    asked: request(view),
  };
}

/** Tells one unit's change from another's, once it is no longer offered. */
export function changeName(view: UnitView): string {
  const subject = partsOf(view)?.subject;
  if (subject) return paragraphs("The agent's summary:", blockQuote(subject));
  const task = words(sentenceOf(view.packet), 200);
  return paragraphs(`${whoAsked(view.unit)}${task ? ':' : '.'}`, task && blockQuote(task));
}
