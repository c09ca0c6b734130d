import { html } from 'hono/html';
import { sum } from '../../formats/sum.ts';
import { headBytes, plural } from '../../formats/text.ts';
import type { State } from '../../unit/state.ts';
import { moment } from '../format.ts';
import { visible } from '../markdown/defuse.ts';
import { states } from '../unit/status.ts';
import { card, type Frame, type Html, shell, stateBadge } from './shell.ts';
import { type SpendHistory, spendCard } from './spend-chart.ts';

export type UnitSummary = {
  id: string;
  repo: string;
  pr: number;
  state: State;
  changedAt: number;
  profile: string;
  requester: string;
  /** Its start. */
  task: string;
  /** The question or plan that awaits an answer. */
  question?: string;
  /** How many units beneath it wait for the same signature. */
  covers?: number;
  /** Beside a question: whether the visitor is one of the unit's requesters. */
  isOwn?: boolean;
};

export const longestSearch = 500;
const shownCharacters = 140;
/** Enough of a task, in any script, to fill its row and to tell that more follows. */
export const taskBytes = 4 * (shownCharacters + 1);

/** Each list's card, its heading, and its link to the units that were cut off. */
const listWords = {
  waiting: ['next', 'Waiting for your signature', 'Older units may wait for you too'],
  asking: ['asking', 'Waiting for an answer', 'More units that wait for an answer'],
  running: ['running', 'Running', 'More running units'],
  queued: ['queued', 'Queued', 'More queued units'],
  recent: ['recent', 'Recent', 'Older units'],
} as const;
export type ListName = keyof typeof listWords;

type HomeContent = {
  frame: Frame;
  nowMs: number;
  filter: { repo: string; state: string; q: string };
  choices: { repositories: string[]; states: readonly State[] };
  /** A later page continues one list, and the others are empty. */
  isLaterPage: boolean;
  /** `next` is where a list that was cut goes on. */
  lists: Record<ListName, { units: UnitSummary[]; next: string | undefined }>;
  spend: SpendHistory;
  profiles: { profile: string; units: number; signed: number; revised: number; rejected: number }[];
  /** Why something may be missing: GitHub did not answer, or there were too many repositories to ask about. */
  gaps: { unconfirmed: boolean; unasked: boolean };
};

function ago(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 60) return `${minutes} min ago`;
  return `${minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h` : plural(Math.floor(minutes / (24 * 60)), 'day')} ago`;
}

function opening(line: string): string {
  const start = [...headBytes(line, taskBytes)].slice(0, shownCharacters).join('');
  return visible(start === line ? line : `${start}…`).trim();
}

function homeLink({ frame, filter }: HomeContent, place: Record<string, string> = {}): string {
  const query = new URLSearchParams(Object.entries({ ...filter, ...place }).filter(([, value]) => value));
  return `${frame.base}/${query.size > 0 ? `?${query}` : ''}`;
}

/** Without `empty`, a list that has nothing to show is left out. */
function listCard(content: HomeContent, list: ListName, empty: string | false = false): Html | '' {
  const { frame, nowMs } = content;
  const { units, next } = content.lists[list];
  const [cardId, heading, more] = listWords[list];
  if (units.length === 0 && !next) return empty ? card(cardId, heading, html`<p class="soft">${empty}</p>`) : '';
  const row = ({ id, repo, pr, state, changedAt, profile, requester, task, question, covers = 0 }: UnitSummary) => {
    const [line = ''] = task.trim().split('\n');
    return html`<li>
      <a id="${list}-${id}" href="${frame.base}/units/${id}">${opening(line) || `Run ${profile}`}</a>${stateBadge(state)}
      ${question && html`<small>The agent: <q>${opening(question.replace(/\s+/g, ' '))}</q></small>`}
      ${covers > 0 && html`<small>One signature covers it and ${plural(covers, 'unit')} beneath it.</small>`}
      <small>${repo} #${pr} · ${profile} for ${requester} · <time title="${moment(changedAt)}">${ago(nowMs - changedAt)}</time></small>
    </li>`;
  };
  const ownFirst = units.toSorted((a, b) => Number(b.isOwn ?? 0) - Number(a.isOwn ?? 0));
  return card(
    cardId,
    heading,
    html`<ul class="units">${ownFirst.map(row)}</ul>
      ${next && html`<p><a id="more-${list}" class="button" href="${homeLink(content, { list, before: next })}">${more}</a></p>`}`,
  );
}

function filterForm({ frame, filter, choices }: HomeContent): Html {
  const select = (name: 'repo' | 'state', label: string, options: string[][]) =>
    html`<div><label for="${name}">${label}</label><select id="${name}" name="${name}">${options.map(
      ([value = '', text = value]) =>
        html`<option value="${value}" ${value.toLowerCase() === filter[name].toLowerCase() && 'selected'}>${visible(text)}</option>`,
    )}</select></div>`;
  const isKnown = !filter.repo || choices.repositories.some((name) => name.toLowerCase() === filter.repo.toLowerCase());
  const repositories = [...choices.repositories, ...(isKnown ? [] : [filter.repo])];
  return html`<form id="filter" class="filter" role="search" action="${frame.base}/">
    <div class="search"><label for="q">Task, #number or @requester</label><input id="q" name="q" type="search" maxlength="${longestSearch}" value="${filter.q}"></div>
    ${select('repo', 'Repository', [['', 'all'], ...repositories.map((name) => [name])])}
    ${select('state', 'State', [['', 'all'], ['open'], ['final', 'ended'], ...choices.states.map((state) => [state, states[state].label])])}
    <button>Search</button>
  </form>`;
}

function profilesCard({ profiles }: HomeContent): Html | '' {
  if (profiles.length === 0) return '';
  const rows = profiles.map(
    ({ profile, units, signed, revised, rejected }) =>
      html`<tr><th scope="row">${profile}</th>${[units, signed, revised, rejected].map((count) => html`<td>${count}</td>`)}</tr>`,
  );
  return card(
    'profiles',
    `Profiles, last ${plural(sum(profiles.map(({ units }) => units)), 'unit')}`,
    html`<table class="tally"><tr>${['Profile', 'Units', 'Signed', 'Revised', 'Rejected'].map((name) => html`<th scope="col">${name}</th>`)}</tr>${rows}</table>`,
  );
}

/** Says that nothing waits only if every unit that could wait was looked at. */
function titleOf({ lists: { waiting, asking }, gaps, isLaterPage }: HomeContent, isFiltered: boolean): string {
  if (isLaterPage) return 'Older units';
  const own = asking.units.filter(({ isOwn }) => isOwn).length;
  const wanted = [waiting.units.length > 0 && 'signature', own > 0 && 'answer'].filter(Boolean).join(' or ');
  const mayMiss = gaps.unconfirmed || gaps.unasked || waiting.next || asking.next;
  if (wanted) {
    const count = plural(waiting.units.length + own, 'unit waits', 'units wait');
    return `${mayMiss ? 'At least ' : ''}${count} for your ${wanted}${isFiltered ? ' in this search' : ''}`;
  }
  if (isFiltered) return 'Search results';
  return mayMiss ? 'Units may be waiting for you' : 'Nothing waits for your signature';
}

function whyEmpty({ gaps, isLaterPage }: HomeContent, isFiltered: boolean): string {
  if (isLaterPage) return 'No older unit is left in this list.';
  if (gaps.unconfirmed || gaps.unasked) return 'No unit was found in the repositories that are covered.';
  return isFiltered
    ? 'No unit that you can see fits this search.'
    : 'No repository that you can read has a unit yet. Comment /agent help on a pull request or an issue to start one.';
}

export function renderHome(content: HomeContent): Html {
  const { frame, lists, filter, gaps, isLaterPage } = content;
  const isFiltered = Object.values(filter).some(Boolean);
  const isWhole = !(isFiltered || isLaterPage || gaps.unconfirmed || gaps.unasked);
  const isEmpty = Object.values(lists).every(({ units, next }) => units.length === 0 && !next);
  const title = titleOf(content, isFiltered);
  return shell(
    frame,
    { title, tone: 'wait', live: { everyMs: 15_000 } },
    html`<div id="top" data-live><header id="heading"><h1>${title}</h1>
        ${gaps.unconfirmed && html`<p class="warning">GitHub is not answering for some repositories, so units may be missing.</p>`}
        ${gaps.unasked && html`<p class="soft">Only the repositories that were active last are covered. Add <code>?repo=owner/name</code> to the address for another.</p>`}
        ${isLaterPage && html`<a href="${homeLink(content)}">Back to the newest</a>`}
        ${isFiltered && html`<a href="${frame.base}/">Clear the search, to see all that waits for you</a>`}
      </header>${filterForm(content)}</div>
      <div class="columns">
        <main id="parts" data-live>
          ${listCard(content, 'waiting')}
          ${listCard(content, 'asking')}
          ${listCard(content, 'running', isWhole && 'Nothing is running.')}
          ${listCard(content, 'queued')}
          ${listCard(content, 'recent', isEmpty && whyEmpty(content, isFiltered))}
        </main>
        <aside id="side" data-live>${spendCard(content.spend)}${profilesCard(content)}</aside>
      </div>`,
  );
}
