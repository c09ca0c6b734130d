import { obstacleFor } from '../../approval/obstacle.ts';
import { AnswerCache } from '../../formats/cache.ts';
import { headBytes } from '../../formats/text.ts';
import { GitHubError } from '../../github/errors.ts';
import { type ListName, longestSearch, renderHome, taskBytes, type UnitSummary } from '../../messages/page/home.ts';
import { needsSignature } from '../../messages/unit/story.ts';
import type { ApprovalPolicy } from '../../policy/schema.ts';
import { packetOf } from '../../services/loaded-unit.ts';
import type { Services } from '../../services/services.ts';
import { loadObservation } from '../../store/pages/observations.ts';
import { knownRepositories, type ProfileTally, tallyByProfile } from '../../store/pages/overview.ts';
import { listUnits, termsOf } from '../../store/pages/search.ts';
import { lastDays, spendSince } from '../../store/spend.ts';
import { openingOf, openUnitJournal, type UnitRow } from '../../store/units.ts';
import { DamagedJournal } from '../../unit/chain.ts';
import { sentenceOf } from '../../unit/packet.ts';
import {
  awaitsSignature,
  finalStates,
  isRequester,
  openQuestion,
  openStates,
  type State,
  type Unit,
} from '../../unit/state.ts';
import type { Access } from './access.ts';
import { type PageApp, refuse, type Visitor } from './frame.ts';
import { mostFailures, type ReadableRepository, readableRepositories } from './repositories.ts';

const allStates = [...openStates, ...finalStates];
const listed = 50;
const mostWaiting = 200;
const tallied = 500;
const chartDays = 14;

/** Which units each list holds, and how many of them a page reads. */
const lists: Record<ListName, { holds(state: State): boolean; limit: number }> = {
  waiting: { holds: awaitsSignature, limit: mostWaiting },
  asking: { holds: (state) => state === 'awaiting-answer', limit: mostWaiting },
  running: { holds: (state) => state === 'running', limit: listed },
  queued: { holds: (state) => state === 'queued', limit: listed },
  recent: { holds: (state) => state !== 'running' && state !== 'queued', limit: listed },
};

const unlessDamaged = (error: unknown): undefined => {
  if (!(error instanceof DamagedJournal)) throw error;
};

export function homeRoute(app: PageApp, services: Services, access: Access, publicDetails: boolean): void {
  const { store, settings } = services;
  const briefs = new AnswerCache<{ task: string; approval: ApprovalPolicy }>({ max: 2000 });
  const folds = new AnswerCache<Unit>({ max: 2 * mostWaiting });
  const tallies = new AnswerCache<ProfileTally[]>({ max: 100, period: { now: store.now, ms: 10_000 } });

  function briefOf(row: UnitRow) {
    const { terms } = openingOf(row);
    return briefs
      .get(terms.packet, async () => {
        const { packet } = await packetOf(services, { id: row.id, terms });
        // A slice would keep the whole packet in memory.
        return {
          task: Buffer.from(headBytes(sentenceOf(packet), taskBytes)).toString(),
          approval: packet.policy.rules.approval,
        };
      })
      .catch(unlessDamaged);
  }

  async function summarise(row: UnitRow): Promise<UnitSummary> {
    const { profile, requester } = openingOf(row).origin;
    const { id, repo, pr, state, changed_at: changedAt } = row;
    return {
      id,
      repo,
      pr,
      state,
      changedAt,
      profile,
      requester: requester.login,
      task: (await briefOf(row))?.task ?? '',
    };
  }

  const foldOf = (row: UnitRow) =>
    folds.get(`${row.id} ${row.seq}`, async () => (await openUnitJournal(store, row)).state).catch(unlessDamaged);

  async function withQuestion({ person }: Visitor, row: UnitRow) {
    const unit = await foldOf(row);
    const question = unit && openQuestion(unit);
    return question ? [{ ...(await summarise(row)), question: question.text, isOwn: isRequester(unit, person) }] : [];
  }

  async function waitsFor(visitor: Visitor, row: UnitRow): Promise<boolean> {
    const unit = await foldOf(row);
    const [approval, statement] = [(await briefOf(row))?.approval, unit?.statements[0]];
    const { owedOwners = [], ownerLists = [] } = (await loadObservation(store, row.id)) ?? {};
    if (!unit || !approval || !statement || !needsSignature({ unit, owedOwners })) return false;
    const repository = await access.repository(row.installation, row.repo_id);
    const standing = await access.standing(visitor, repository, approval.reviewers, ownerLists);
    return !obstacleFor(visitor.person, standing, { unit, statement }, { approval, ownerLists });
  }

  /** One signature does for a stack, so only its highest unit that waits for the visitor is listed. */
  async function topsOf(waiting: UnitRow[]): Promise<UnitSummary[]> {
    const units = await Promise.all(waiting.map(foldOf));
    const offered = new Set(units.map((unit) => unit?.state === 'awaiting-approval' && unit.candidate.commit));
    const beneath = units.map((unit) =>
      (unit?.state === 'awaiting-approval' ? (unit.terms.beneath ?? []) : []).filter(({ commit }) =>
        offered.has(commit),
      ),
    );
    const covered = new Set(beneath.flat().map(({ unit }) => unit));
    const all = waiting.map(async (row, index) => ({ ...(await summarise(row)), covers: beneath[index]?.length ?? 0 }));
    return (await Promise.all(all)).filter(({ id }) => !covered.has(id));
  }

  /** Anyone can read a public repository, so there the cost is for those who can write. */
  const showsCost = async (visitor: Visitor, one: ReadableRepository) =>
    one.private ||
    publicDetails ||
    (await access.standing(visitor, await access.repository(one.installation, one.id))).role !== null;

  app.get('/', async (c) => {
    const { visitor, frame } = c.var;
    if (!visitor) return refuse(c, frame.signInUrl ? 'welcome' : 'no-sign-in', 200);
    const { repo = '', state = '', q = '', list = '', before = '' } = c.req.query();
    const groups: Record<string, readonly State[]> = { '': allStates, open: openStates, final: finalStates };
    const states = Object.hasOwn(groups, state) ? (groups[state] ?? []) : allStates.filter((one) => one === state);
    if (states.length === 0) return refuse(c, 'unknown-state', 400);
    const [, changedAt, id] = /^(\d{1,15})-([a-z0-9]{10})$/.exec(before) ?? [];
    if ((list || before) && !(id && Object.hasOwn(lists, list))) return refuse(c, 'unknown-list', 400);
    if (q.length > longestSearch) return refuse(c, 'long-search', 400);
    const terms = termsOf(q);

    const named = (one: { name: string }) => one.name.toLowerCase() === repo.toLowerCase();
    const wanted = (one: { name: string }) => named(one) || terms.some((term) => term.repo === one.name.toLowerCase());
    const known = (await knownRepositories(store)).toSorted((a, b) => Number(wanted(b)) - Number(wanted(a)));
    const found = await readableRepositories(access, visitor, known);
    const failed = new Set<number>();
    /** One at a time, so that units of one repository share GitHub's answers. */
    async function those<Item>(items: Item[], repoOf: (item: Item) => number, test: (item: Item) => Promise<boolean>) {
      const kept: Item[] = [];
      let outages = 0;
      for (const item of items) {
        try {
          if (!failed.has(repoOf(item)) && (await test(item))) kept.push(item);
        } catch (error) {
          if (!(error instanceof GitHubError)) throw error;
          failed.add(repoOf(item));
          if (error.kind !== 'gone' && ++outages >= mostFailures) break;
        }
      }
      return kept;
    }

    const chosen = found.repositories.filter((one) => !repo || named(one));
    const repoIds = chosen.map(({ id }) => id);
    async function page<Item>(name: ListName, describe: (rows: UnitRow[]) => Promise<Item[]>) {
      const among = list && list !== name ? [] : states.filter(lists[name].holds);
      const cursor = id ? { changedAt: Number(changedAt), id } : undefined;
      const { rows, next } = await listUnits(
        store,
        { repoIds, states: among, terms, before: cursor },
        lists[name].limit,
      );
      return { units: await describe(rows), next: next && `${next.changedAt}-${next.id}` };
    }
    const summaries = (rows: UnitRow[]) => Promise.all(rows.map(summarise));
    const shown = {
      waiting: await page('waiting', async (rows) =>
        topsOf(
          await those(
            rows,
            (row) => row.repo_id,
            (row) => waitsFor(visitor, row),
          ),
        ),
      ),
      asking: await page('asking', async (rows) =>
        (await Promise.all(rows.map((row) => withQuestion(visitor, row)))).flat(),
      ),
      running: await page('running', summaries),
      queued: await page('queued', summaries),
      recent: await page('recent', summaries),
    };
    const gaps = { unconfirmed: found.unconfirmed || failed.size > 0, unasked: found.unasked };

    const days = lastDays(store.now(), chartDays);
    const spent = await spendSince(store, days[0] ?? '');
    const spenders = chosen.filter(({ id }) => spent.some(({ repoId, usd }) => repoId === id && usd > 0));
    const series = (
      await those(
        spenders,
        ({ id }) => id,
        (one) => showsCost(visitor, one),
      )
    ).map(({ id, name }) => {
      const own = spent.filter(({ repoId }) => repoId === id);
      return { repository: name, usd: days.map((day) => own.find((row) => row.day === day)?.usd ?? 0) };
    });
    return c.html(
      renderHome({
        frame,
        nowMs: store.now(),
        filter: { repo, state, q: q.trim() },
        choices: { repositories: found.repositories.map(({ name }) => name).sort(), states: allStates },
        isLaterPage: list !== '',
        lists: shown,
        spend: { days, series, capUsd: settings.dailyUsd.repository },
        profiles: await tallies.get(repoIds.toSorted().join(), async () =>
          tallyByProfile(store, (await listUnits(store, { repoIds, states: allStates }, tallied)).rows),
        ),
        gaps,
      }),
    );
  });
}
