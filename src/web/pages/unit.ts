import { digestOf } from '../../formats/json.ts';
import { renderFilePage, storedDiffs } from '../../messages/page/change.ts';
import { decisionSubject, type Reviewer } from '../../messages/page/decide.ts';
import { diffTable, type FileDiff } from '../../messages/page/diff.ts';
import { renderPage } from '../../messages/page/page.ts';
import { renderRoundPage } from '../../messages/page/rounds.ts';
import { sinceView } from '../../messages/unit/revision.ts';
import { isWorking } from '../../messages/unit/story.ts';
import type { Repository } from '../../services/repository.ts';
import { checkPageToken } from '../../signing/page-link.ts';
import type { UnitEvent } from '../../unit/events.ts';
import type { JournalEntry } from '../../unit/fold/fold.ts';
import { type Change, type Manifest, type Picture, picturesOf } from '../../unit/manifest.ts';
import { type Packet, UnitId } from '../../unit/packet.ts';
import { roundsOf } from '../../unit/rounds.ts';
import { hasRefusedSecret } from '../../unit/state.ts';
import type { UnitView } from '../../unit/view.ts';
import { isPoll, type PageApp, type PageContext, refuse, type Visitor } from './frame.ts';
import { conversationOf } from './transcript.ts';

export type PageUnit = {
  view: UnitView;
  entries: readonly JournalEntry<UnitEvent>[];
  ownerLists: string[][];
  /** Null while GitHub is out of reach. */
  repository: Repository | null;
  /** The running attempt's latest lines. */
  activity: string[];
  packet(digest: string): Promise<Packet>;
  /** The stored artifact of one round. */
  transcript(manifest: Manifest): Promise<Uint8Array | null>;
  /** `unit` is this one's id, or that of one that it covers. */
  picture(unit: string, picture: Picture): Promise<Uint8Array>;
  /** From git, for a file that the stored patch does not hold whole. Null while GitHub is out of reach. */
  fetchDiff(commit: string, file: Change['files'][number]): Promise<FileDiff | null>;
};

/** What GitHub lets someone who is signed in do with a unit. `posted` names a comment that they made from its page. */
export type UnitReaders = {
  mayRead(visitor: Visitor, id: string): Promise<boolean>;
  reviewer(visitor: Visitor, found: PageUnit, posted: string, polls: boolean): Promise<Reviewer>;
};

type UnitSource = {
  key: Uint8Array;
  now(): number;
  /** Show the transcript and the cost on public repositories too. */
  publicDetails: boolean;
  load(id: string): Promise<PageUnit | 'unobserved' | undefined>;
  readers: UnitReaders;
};

/**
 * A unit's page opens to someone who is signed in and may read the repository, or to its link's token. Links travel
 * in mail and outlast access, so where people can sign in, a token opens only what GitHub says is public.
 */
export function unitRoutes(app: PageApp, { key, now, publicDetails, load, readers }: UnitSource): void {
  async function open(c: PageContext, id: string): Promise<{ found: PageUnit; token: string } | Response> {
    const { visitor, frame } = c.var;
    const token = c.req.query('token') ?? '';
    const verdict = checkPageToken(key, id, token, now());
    const linked = verdict === 'valid' ? await load(id) : undefined;
    const isPublic = typeof linked === 'object' && linked.repository?.private === false;
    const admitted =
      (verdict === 'valid' && (isPublic || !frame.signInUrl)) ||
      (visitor !== undefined && UnitId.safeParse(id).success && (await readers.mayRead(visitor, id)));
    if (!admitted && verdict === 'expired') return refuse(c, 'expired', 410);
    if (!admitted && verdict === 'valid' && !visitor && frame.signInUrl) {
      // An open page that polls must not start sign-ins: each would void one that is under way in another tab.
      return isPoll(c) || frame.expired ? refuse(c, 'signed-out', 401) : c.redirect(frame.signInUrl);
    }
    const found = admitted ? (linked ?? (await load(id))) : undefined;
    if (!found) return refuse(c, 'invalid', 404);
    return found === 'unobserved' ? refuse(c, 'github', 503) : { found, token: verdict === 'valid' ? token : '' };
  }

  const showsDetails = ({ view }: PageUnit, reviewer: Reviewer | null): boolean =>
    view.repository.private || publicDetails || reviewer?.access === 'write';

  app.get('/units/:id', async (c) => {
    const opened = await open(c, c.req.param('id'));
    if (opened instanceof Response) return opened;
    const { found, token } = opened;
    const { view, entries, activity, repository } = found;
    const { visitor, frame } = c.var;
    const reviewer = visitor ? await readers.reviewer(visitor, found, c.req.query('posted') ?? '', isPoll(c)) : null;
    // What the reader was first shown to sign: before their last decision, or when the page opened.
    const read = c.req.query('read') || c.req.header('x-read');
    const changedUnderReader = Boolean(read) && read !== decisionSubject(view.unit);
    const { unit, patch: _patch, packet: _packet, beneath = [], ...seen } = view;
    const covered = beneath.map(({ view: lower }) => lower?.ci ?? null);
    // A page that asks whether it is out of date is spared the rendering.
    const version = digestOf([
      unit.id,
      entries.length,
      seen,
      covered,
      activity,
      reviewer,
      repository !== null,
      frame.account,
    ]);
    if (c.req.header('x-shown') === version) return c.body(null, 204);

    const isOpen = showsDetails(found, reviewer);
    const stored = isOpen && unit.manifest && !isWorking(unit) ? await found.transcript(unit.manifest) : null;
    const rounds = await Promise.all(
      roundsOf(entries).map(async (one) => ({ ...one, brief: await found.packet(one.packet) })),
    );
    const details = isOpen ? { activity, transcript: stored && (await conversationOf(stored)) } : null;
    const live = { on: c.req.query('live') !== 'off', version };
    const offline = repository === null;
    return c.html(
      renderPage({ frame, token, view, entries, rounds, details, live, offline, reviewer, changedUnderReader }),
    );
  });

  app.get('/units/:id/rounds/:number', async (c) => {
    const opened = await open(c, c.req.param('id'));
    if (opened instanceof Response) return opened;
    const { found, token } = opened;
    const { visitor, frame } = c.var;
    const number = Number(c.req.param('number'));
    const { manifest, withheld } = roundsOf(found.entries)[number - 1] ?? {};
    const reviewer = visitor ? await readers.reviewer(visitor, found, '', isPoll(c)) : null;
    const isShown = manifest && !withheld && !hasRefusedSecret(found.view.unit) && showsDetails(found, reviewer);
    const stored = isShown && (await found.transcript(manifest));
    if (!stored) return refuse(c, 'invalid', 404);
    return c.html(renderRoundPage({ frame, token, view: found.view }, number, await conversationOf(stored)));
  });

  app.get('/units/:id/pictures/:digest', async (c) => {
    const opened = await open(c, c.req.param('id'));
    if (opened instanceof Response) return opened;
    const { view } = opened.found;
    // Only what the page shows is served: the unit's other artifacts, such as its transcript, have rules of their own.
    for (const { unit } of [view, ...(view.beneath ?? []).flatMap((covered) => covered.view ?? [])]) {
      const shown = unit.manifest && !unit.purged && !hasRefusedSecret(unit) ? picturesOf(unit.manifest) : [];
      const picture = shown.find(({ content }) => content.sha256 === c.req.param('digest'));
      if (picture)
        return c.body(new Uint8Array(await opened.found.picture(unit.id, picture)), 200, {
          'Content-Type': picture.type,
        });
    }
    return refuse(c, 'replaced', 404);
  });

  app.get('/units/:id/files/:commit/:index', async (c) => {
    const opened = await open(c, c.req.param('id'));
    if (opened instanceof Response) return opened;
    const { found: top, token } = opened;
    // The page of a stack has the diffs of the commits that it covers too.
    const isSince = (view: UnitView | null) => view?.unit.manifest?.since?.from === c.req.param('commit');
    const covered = top.view.beneath?.find(({ commit, view }) => commit === c.req.param('commit') || isSince(view));
    const found = covered ? await load(covered.unit) : top;
    if (typeof found !== 'object') return refuse(c, 'replaced', 404);
    const between = isSince(found.view) ? sinceView(found.view) : undefined;
    const { manifest, purged } = (between ?? found.view).unit;
    const withheld = manifest?.outcome === 'unsafe-change' || hasRefusedSecret(found.view.unit);
    const change = purged || withheld ? undefined : manifest?.change;
    const file = change?.commit === c.req.param('commit') ? change.files[Number(c.req.param('index'))] : undefined;
    if (!change || !file) return refuse(c, 'replaced', 404);
    const text = storedDiffs(between ?? found.view)(file);
    const diff = text || between ? { text, truncated: false } : await found.fetchDiff(change.commit, file);
    if (!diff) return refuse(c, 'github', 503);
    return c.html(renderFilePage({ frame: c.var.frame, token, view: top.view }, file, diffTable(found.view, diff)));
  });
}
