import { html } from 'hono/html';
import { KiB } from '../../formats/limits.ts';
import { agentAccount, type Packet, sentenceOf } from '../../unit/packet.ts';
import type { Round } from '../../unit/rounds.ts';
import { hasRefusedSecret } from '../../unit/state.ts';
import { bulletsOf, cost, duration, lineCounts, stat } from '../format.ts';
import { dotted, paragraphs, sentences } from '../markdown/markup.ts';
import { code, prose, words } from '../markdown/text.ts';
import { concernList, evidenceFacts } from '../unit/concerns.ts';
import { failedSetup, outcomeTitle } from '../unit/endings.ts';
import { feedbackIn } from '../unit/request.ts';
import { sinceHeading, sinceLead, sinceView } from '../unit/revision.ts';
import { checkRow, failureOutput, markdown, setupOutput, wholeLists } from './cards.ts';
import { changedFiles, type UnitPlace, unitPath } from './change.ts';
import { card, type Html, shell } from './shell.ts';
import { conversationList, type TranscriptItem } from './transcript.ts';

/** A round with its packet opened. */
export type PageRound = Round & { brief: Packet };

/** `view` is the page's own unit, or one that it covers. */
export function sinceBlock(place: UnitPlace, view = place.view): Html | '' {
  const lead = sinceLead(view.unit, Infinity);
  const between = sinceView(view);
  return lead && html`${markdown(lead)}${between && changedFiles(place, between)}`;
}

export function sinceCard(place: UnitPlace): Html | '' {
  const block = sinceBlock(place);
  return block && card('since', sinceHeading, block);
}

function resultOf(place: UnitPlace, { manifest, brief }: PageRound, number: number, showsDetails: boolean): Html | '' {
  if (!manifest) return '';
  const { failure, question, change, since, checks, transcript } = manifest;
  const account = brief.previous?.reason === 'refresh' ? '' : prose(agentAccount(brief, manifest), Infinity);
  const files = (since ?? change)?.files ?? [];
  const text = paragraphs(
    sentences(failure && words(failure.cause, 2000), failedSetup(manifest)),
    concernList(place.view, manifest.evidence),
    evidenceFacts(place.view, manifest.evidence),
    account && paragraphs('The agent said:', account),
    question && paragraphs(question.kind === 'plan' ? 'It proposed:' : 'It asked:', prose(question.text, Infinity)),
    since ? `${sinceHeading}:${files.length > 0 ? '' : ' no file changed.'}` : change && `It changed ${stat(change)}:`,
    bulletsOf(files, 100, (file) => `${code(file.path)} ${file.status} ${lineCounts([file])}`, place.view),
  );
  const url = `${place.frame.base}${unitPath(place, `/rounds/${number}`)}`;
  const id = `round-${number}`;
  return html`${markdown(text)}${wholeLists(manifest, false, `${id}-`)}${setupOutput(manifest)}${failureOutput(manifest)}
    ${checks.map((check, index) => checkRow(check, `${id}-check-${index}`))}
    ${showsDetails && transcript && !place.view.unit.purged && html`<details id="${id}-transcript"><summary>Transcript</summary><p><a class="load" href="${url}">Show this transcript</a></p></details>`}
    <p class="soft">${dotted(duration(manifest.durationMs), showsDetails && cost([manifest.usage]))}</p>`;
}

/** Every round but the one that the rest of the page shows, newest first. Transcripts and costs need `showsDetails`. */
export function roundsCard(place: UnitPlace, rounds: readonly PageRound[], showsDetails: boolean): Html | '' {
  const { unit } = place.view;
  const current = rounds.findLastIndex(({ packet }) => packet === unit.terms.packet);
  const others = rounds.flatMap((round, index) => {
    if (index === current) return [];
    const { brief, manifest, withheld } = round;
    const asked = brief.previous
      ? feedbackIn(unit, round.packet, brief, 60 * KiB) ||
        'The change was applied again and checked, with no model call.'
      : paragraphs(brief.task && 'The request:', prose(sentenceOf(brief), 60 * KiB));
    const kind = brief.previous?.reason === 'refresh' ? ', a refresh' : '';
    return html`<details class="round" id="round-${index + 1}">
      <summary><strong>Round ${index + 1}${kind}</strong> ${manifest ? outcomeTitle(manifest) : 'No attempt finished'}</summary>
      ${markdown(asked)}
      ${withheld || hasRefusedSecret(unit) ? html`<p class="soft">The rest is left out, because it may hold a secret that GitHub refused.</p>` : resultOf(place, round, index + 1, showsDetails)}
    </details>`;
  });
  if (others.length === 0) return '';
  const intro = html`<p class="soft">The rest of this page is about round ${current + 1}.</p>`;
  return card('rounds', 'Other rounds', [intro, ...others.toReversed()]);
}

export const renderRoundPage = (
  place: UnitPlace,
  number: number,
  { said, cut }: { said: TranscriptItem[]; cut: boolean },
): Html =>
  shell(
    place.frame,
    { title: `Transcript of round ${number}` },
    html`<main><header><a href="${place.frame.base}${unitPath(place)}#rounds">Unit ${place.view.unit.id}</a>
      <h1>Transcript of round ${number}</h1></header><section id="diff">${conversationList(said, cut)}</section></main>`,
  );
