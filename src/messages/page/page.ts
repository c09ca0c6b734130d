import { html } from 'hono/html';
import { KiB } from '../../formats/limits.ts';
import type { UnitEvent } from '../../unit/events.ts';
import type { JournalEntry } from '../../unit/fold/fold.ts';
import { hasRefusedSecret, isFinal, openQuestion } from '../../unit/state.ts';
import { cost, diffUrl, duration, effort, targetUrl, tokens } from '../format.ts';
import { visible } from '../markdown/defuse.ts';
import { paragraphs } from '../markdown/markup.ts';
import { coveredList, placeInStack } from '../unit/covered.ts';
import {
  actionsSection,
  attachmentsSection,
  criticsSection,
  notesSection,
  omittedSection,
  testimony,
} from '../unit/evidence.ts';
import { sandboxWarning } from '../unit/notices.ts';
import { request } from '../unit/request.ts';
import { howToSign, subjectSection, tally } from '../unit/signing.ts';
import { isWorking, needsSignature, storyOf } from '../unit/story.ts';
import { repliesSection } from '../unit/thread-replies.ts';
import { checksCard, failureCard, markdown, signaturesCard, timelineCard, wholeLists } from './cards.ts';
import { addressBelow, changeCard, type UnitPlace, unitPath } from './change.ts';
import { coveredCards } from './covered.ts';
import { decideCard, decisionSubject, mightSign, type Reviewer } from './decide.ts';
import { picturesCard } from './pictures.ts';
import { type PageRound, roundsCard, sinceCard } from './rounds.ts';
import { card, type Html, shell, tones } from './shell.ts';
import { standingOf } from './standing.ts';
import { conversationList, type TranscriptItem } from './transcript.ts';

type PageContent = UnitPlace & {
  entries: readonly JournalEntry<UnitEvent>[];
  rounds: readonly PageRound[];
  /** Null where the transcript and the cost must be left out. */
  details: { activity: readonly string[]; transcript: { said: TranscriptItem[]; cut: boolean } | null } | null;
  /** Whether the page updates itself, and the name of what it shows now. */
  live: { on: boolean; version: string };
  /** GitHub is out of reach. */
  offline: boolean;
  reviewer: Reviewer | null;
  changedUnderReader: boolean;
};

function sectionCard(text: string | null): Html | '' {
  if (!text) return '';
  const id = text.split('\n', 1).join().replace(/\W+/g, '-').toLowerCase();
  return html`<section id="about${id}">${markdown(text.replace(/^### /, '## '))}</section>`;
}

/** A unit that waits for people changes seldom, and one that has ended never. */
function updating({ view, live, reviewer, offline }: PageContent) {
  const { unit } = view;
  const awaitsVerdict = reviewer?.access === 'write' && reviewer.verdict?.verdict === 'pending';
  if (!live.on || (isFinal(unit.state) && !awaitsVerdict && !offline)) return { version: live.version };
  const moves =
    awaitsVerdict ||
    !(needsSignature(view) || ['awaiting-answer', 'unverified'].includes(unit.state) || isFinal(unit.state));
  // A reload would empty the fields, and could put one button in another's place.
  const reload = moves && (awaitsVerdict || reviewer?.access !== 'write');
  return { everyMs: moves ? 1500 : 5000, reload, version: live.version, subject: decisionSubject(unit) };
}

function nextCard({ frame, view, reviewer }: PageContent): Html | '' {
  const { next } = storyOf(view);
  const terminal = needsSignature(view) && howToSign({ ...view, links: { ...view.links, sign: null } });
  if (!terminal || !frame.signInUrl) {
    const steps = paragraphs(terminal, next);
    return steps && card('next', 'What to do next', markdown(steps));
  }
  return card(
    'next',
    'What to do next',
    html`${mightSign(reviewer) && html`<p>Read what follows, then <a href="#decide">sign it, or say what is wrong</a>.</p>`}${markdown(tally(view))}
      <details id="terminal"><summary>From a terminal, or by comment</summary>${markdown(paragraphs(terminal, next))}</details>`,
  );
}

export function renderPage(given: PageContent): Html {
  const content = { ...given, view: { ...given.view, whole: true } };
  const { frame, view, entries, details, offline, reviewer, changedUnderReader } = content;
  const { unit, repository, links } = view;
  const { manifest } = unit;
  const { badge, title, lead } = standingOf(view);
  const warning = sandboxWarning(view);
  const diff = diffUrl(view);
  const showsWork = !hasRefusedSecret(unit);
  const said =
    manifest && showsWork
      ? [
          criticsSection(view, manifest),
          repliesSection(manifest),
          details && notesSection(view, manifest),
          attachmentsSection(view),
          omittedSection(view),
        ]
      : [];
  const agentSays = manifest && showsWork && testimony(view, manifest).map(sectionCard);
  const lists = manifest && showsWork && wholeLists(manifest, details !== null);
  // A question is in the heading, and its answer belongs right below. A signature comes after all that it is for.
  const asks = openQuestion(unit) !== undefined;
  const decide = decideCard(content, reviewer, changedUnderReader);
  const heading = view.beneath ? `${placeInStack(view, view.beneath.length)}: this unit's own` : 'Request';
  const asked = [card('request', heading, markdown(request(view, 60 * KiB))), agentSays];
  const body = html`
    <div id="top" data-live>
      ${warning && html`<div id="unsandboxed" class="warning">${markdown(warning)}</div>`}
      ${offline && html`<p id="offline" class="warning">GitHub is not answering for this repository. This is what the App knew last.</p>`}
      <header id="heading">
        <p class="place">${badge} <a href="${targetUrl(view)}">${repository.name} #${unit.number}</a>
          ${links.check && html`<a href="${links.check}">Check</a>`} ${diff && html`<a href="${diff}">Commit</a>`} <span class="soft">unit ${unit.id}</span></p>
        <h1>${title}</h1>
        ${markdown(paragraphs(lead, coveredList(view)))}
      </header>
      <dl id="facts" class="facts">${facts(content)}</dl>
    </div>
    <div class="columns">
      <main id="parts" data-live>
        ${asks && decide}
        ${!view.beneath && asked}
        ${!(asks && reviewer?.access === 'write') && nextCard(content)}
        ${signaturesCard(view)}
        ${view.beneath && [...coveredCards(content), asked]}
        ${needsSignature(view) && sectionCard(subjectSection(view))}
        ${lists && card('lists', 'The lists in full', lists)}
        ${showsWork && failureCard(view)}
        ${showsWork && checksCard(view)}
        ${showsWork && picturesCard(addressBelow(content), view)}
        ${sinceCard(content)}
        ${showsWork && changeCard(content)}
        ${[...said, actionsSection(view)].map(sectionCard)}
        ${!asks && decide}
        ${showsWork && transcriptCard(content)}
        ${roundsCard(content, content.rounds, details !== null)}
      </main>
      <aside id="side" data-live>${timelineCard(view, entries)}${pauseLink(content)}</aside>
    </div>`;
  const page = {
    title: `${title} · ${repository.name} #${unit.number}`,
    tone: tones[unit.state],
    live: updating(content),
    hasDetails: details !== null,
  };
  return shell(frame, page, body);
}

function pauseLink(content: PageContent): Html | '' {
  const { frame, view, live } = content;
  if (isFinal(view.unit.state)) return '';
  return html`<p id="pause" class="soft">${live.on ? 'This page updates itself.' : 'Updates are paused.'}
    <a href="${frame.base}${unitPath(content, '', live.on ? { live: 'off' } : {})}">${live.on ? 'Pause' : 'Resume'}</a>
    ${live.on && !updating(content).reload && html`<noscript>Without JavaScript, you have to reload it.</noscript>`}</p>`;
}

function facts({ view, details }: PageContent): Html[] {
  const { progress, unit, packet } = view;
  const { profile } = packet.policy.rules;
  const agent = unit.manifest?.agent ?? { name: profile.agent, model: profile.model };
  const running = unit.state === 'running' && !unit.manifest ? progress : null;
  const spent = running
    ? { time: duration(running.elapsedMs), cost: cost([running.usage]), tokens: tokens([running.usage]) }
    : unit.manifest && effort(view);
  const fact = (name: string, value?: string | null, aside?: string | null) =>
    value ? [html`<div><dt>${name}</dt><dd>${visible(value)} <small>${visible(aside ?? '')}</small></dd></div>`] : [];
  return [
    ...fact('Profile', unit.profile),
    ...fact('Agent', packet.adopts ? null : agent.name, agent.model),
    ...fact('Phase', running?.phase, running?.reconnecting ? 'reconnecting' : ''),
    ...fact('Time', spent?.time),
    ...fact('Cost', details && spent?.cost.replace(/^cost /, ''), spent?.tokens),
  ];
}

function transcriptCard({ view, details, offline }: PageContent): Html | '' {
  if (!details) {
    const why = offline ? 'The App cannot tell now whether this repository is public' : 'This repository is public';
    return card(
      'transcript',
      'Transcript',
      html`<p class="soft">${why}, so the transcript and the cost are left out.</p>`,
    );
  }
  const { activity, transcript } = details;
  if (!isWorking(view.unit)) {
    if (!transcript?.said.some(({ kind }) => kind !== 'turn')) return '';
    return card('transcript', 'Transcript', conversationList(transcript.said, transcript.cut));
  }
  return card('transcript', 'Live transcript', conversationList(activity.map((text) => ({ kind: 'tool', text }))));
}
