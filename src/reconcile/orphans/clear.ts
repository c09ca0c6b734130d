import type { CommentPlace } from '../../github/api.ts';
import { paragraphs } from '../../messages/markdown/markup.ts';
import { orphanedCheck, orphanWasApproved } from '../../messages/replies/replies.ts';
import { showCheck } from '../../render/write.ts';
import { act, type EffectLog } from '../../services/act.ts';
import type { Repository } from '../../services/repository.ts';
import { removal } from '../../unit/decide/upkeep.ts';
import {
  attestationRef,
  candidateBranchPrefix,
  readCandidateBranch,
  transportPrefix,
  unitOfCheck,
} from '../../unit/names.ts';
import { removeRef } from '../moves/upkeep.ts';
import { isWaiting } from './find.ts';

/** `seenOn` is the pull request on whose head a check of the unit was found. */
type Lost = { unit: string; seenOn?: { number: number; sha: string } };

/** Allows for a clock that was wrong when the packet was frozen. */
const marginMs = 10 * 60_000;

const toSeconds = (ms: number): string => `${new Date(ms).toISOString().slice(0, 19)}Z`;

/** How far beneath a candidate the head with its check is looked for. In a stack, other candidates lie between. */
const mostBeneath = 20;

/**
 * Corrects what GitHub shows of a unit that the store does not know, and removes its refs. Another Countersign in the
 * repository names its refs alike, so only this App's own comment or check run makes a unit its own.
 * `isKnown` is asked before each write, since a redelivered command can open the unit again.
 */
export async function clearOrphan(
  effectLog: EffectLog,
  repository: Repository,
  { unit, seenOn }: Lost,
  isKnown: () => Promise<boolean>,
): Promise<void> {
  const { api, mirror } = repository;
  const pins = await api.refsUnder(transportPrefix(unit));
  const branches = (await api.refsUnder(candidateBranchPrefix)).filter(
    ({ ref }) => readCandidateBranch(ref)?.unit === unit,
  );
  await mirror.fetch([...pins, ...branches].map(({ commit }) => commit));
  const candidates = await Promise.all(pins.map(({ commit }) => mirror.readCommit(commit)));

  const target = seenOn ? { number: seenOn.number } : readCandidateBranch(branches[0]?.ref ?? '');
  const marker = `<!-- countersign:status:${unit}:`;
  const lastAt = Math.max(...candidates.map(({ committedAt }) => Date.parse(committedAt)));
  const known = target && (await api.findComment({ number: target.number, thread: null }, marker));
  const comment =
    (known && { ...known, number: target.number }) ||
    (candidates.length > 0 ? await api.findCommentSince(marker, toSeconds(lastAt - marginMs)) : null);

  const beneath = await Promise.all(pins.map(({ commit }) => mirror.latestCommits(commit, 1 + mostBeneath)));
  const commits = new Set([...(seenOn ? [seenOn.sha] : []), ...beneath.flat()]);
  const latestOn = async (commit: string) => {
    const check = (await api.checks(commit)).find(({ name }) => unitOfCheck(name) === unit);
    return check ? [{ ...check, commit }] : [];
  };
  const checks = (await Promise.all([...commits].map(latestOn))).flat();
  if (!comment && checks.length === 0) return;

  // A landing or a hand-over is not unsaid, and the branch of a hand-over is how its change is merged.
  const attestations = await Promise.all(pins.map(({ commit }) => api.refAt(attestationRef(commit))));
  const wasApproved = attestations.some(Boolean) || checks.some(({ conclusion }) => conclusion === 'success');
  const isPinned = (commit: string) => pins.some((pin) => pin.commit === commit);
  /** A branch that someone else has changed is theirs. */
  async function isUntouched(commit: string): Promise<boolean> {
    const { parents, tree } = await mirror.readCommit(commit);
    return isPinned(commit) || candidates.some((one) => parents.join() === one.commit && tree === one.tree);
  }

  const content = { ...orphanedCheck, buttons: [], annotations: [], detailsUrl: null };
  for (const { name, commit, ...check } of checks) {
    const misleads = isWaiting(check) || (!wasApproved && isPinned(commit));
    if (misleads && !(await isKnown()))
      await showCheck(effectLog, repository, { unit, name, commit, content, mark: () => '' });
  }
  // A notice is posted before the one that it replaces is removed, and the restore may have come in between.
  if (comment) {
    const { number, kind } = comment;
    const others = (await api.findComments(number, kind, marker)).filter(({ id }) => id !== comment.id);
    for (const { id } of [comment, ...others])
      if (!(await isKnown())) await correctComment(effectLog, repository, { number, kind, id }, marker, wasApproved);
  }
  for (const { ref, commit } of wasApproved ? [] : branches) {
    if ((await isUntouched(commit)) && !(await isKnown())) await removeRef(effectLog, repository, removal(ref, commit));
  }
  // The transport refs go last, because the next sweep finds an unfinished clearing by them.
  for (const { ref, commit } of pins)
    if (!(await isKnown())) await removeRef(effectLog, repository, removal(ref, commit));
}

type Found = Pick<CommentPlace, 'number'> & { kind: 'comment' | 'inline'; id: number };

async function correctComment(
  effectLog: EffectLog,
  { api }: Repository,
  { number, kind, id }: Found,
  marker: string,
  wasApproved: boolean,
) {
  const place = { number, thread: null };
  const body = paragraphs(
    `**${orphanedCheck.title}**`,
    wasApproved ? orphanWasApproved : orphanedCheck.summary,
    `${marker}lost -->`,
  );
  await act(
    effectLog,
    { kind: 'render', key: `status:${id}`, args: { content: 'lost' } },
    {
      async observe() {
        const now = await api.findComment(place, marker, { kind, id });
        // The restore may have come between a landing and the comment that tells of it.
        const misleads = now && now.body !== body && (!wasApproved || now.body.includes('Ready to sign'));
        return misleads ? { found: 'nothing' } : { found: 'receipt', receipt: {} };
      },
      perform: async () => void (await api.saveComment(place, body, { kind, id })),
    },
  );
}
