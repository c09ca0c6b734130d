import { digestOf } from '../../formats/json.ts';
import type { Rules } from '../../policy/rules.ts';
import { coveringStatements, hasLandedBeneath } from '../covering.ts';
import { type Ending, PushRefusal, type UnitEvent } from '../events.ts';
import type { AppAction } from '../gate/action.ts';
import type { Intent } from '../gate/ledger.ts';
import { changedPaths } from '../manifest.ts';
import { transportRef } from '../names.ts';
import { isAwaited, needsPerson, type Place, placeOf, topRank } from '../stack.ts';
import {
  approvedStatement,
  awaitsSignature,
  type Candidate,
  expectedHead,
  hasPendingFeedback,
  headsStoodOn,
  isUnasked,
  type Unit,
  type UnitWithCandidate,
} from '../state.ts';
import { hasExpired, isLanding } from '../statement.ts';
import type { TargetState } from '../target.ts';
import { candidateBranch, targetRules } from '../target-rules.ts';
import { threadWriteDue } from './threads.ts';

/** The base branch, as it concerns a merge. `holdsOther` is false too if it is not the branch that was merged. */
export type BaseBranch = { name: string; tip: string; isRetargeted: boolean; holdsOther: boolean };

/** What a step has just read from GitHub. */
export type Observation = {
  target: TargetState;
  /** The target's other units, as far as this one's place in the stack depends on them. */
  others: Unit[];
  /** Whether the candidate is the head or one of its ancestors, or has the pull request that the App set out to open. */
  holdsCandidate: boolean;
  /** Only for a merge that has a result. */
  baseBranch?: BaseBranch | undefined;
  /** The default branch's commit, and the digest that it gives this profile: null if it is broken or has none. */
  policy: {
    commit: string;
    digest: string | null;
    branch?: string | undefined;
    shared?: string | undefined;
    sharedRepository?: string | undefined;
  };
  /** Who may approve, and the lists of code owners from which someone still must. */
  approval: Rules['approval'];
  ownerLists: string[][];
  owedOwners: string[][];
};

export type Timing = {
  /** How long a head must stand still before the App refreshes by itself. */
  settleMs: number;
  /** How long an open unit may go with nobody acting on it. */
  idleMs: number;
  /** How long an ended unit's refs and artifacts are kept. */
  retentionMs: number;
};

export type Planned<One = AppAction> = One extends AppAction
  ? Pick<One, 'kind' | 'args'> & { key: string; deadline?: string }
  : never;

export type Move =
  | { move: 'record'; event: UnitEvent }
  | { move: 'act'; action: Planned }
  /** The plan names the candidate. Whoever pushes it checks that a branch is safe, and puts in the branch's real tip. */
  | { move: 'push-branch'; action: Extract<Planned, { kind: 'set-ref' }> }
  | { move: 'settle'; intent: Intent }
  /** `refresh` freezes a successor packet, which holds the pending feedback if there is any. */
  | { move: 'issue' | 'refresh' }
  /** Freezes a queued unit's packet again, on the top of the stack. */
  | { move: 'place'; beneath: Place['beneath'] }
  | { move: 'wait'; until: number };

const record = (event: UnitEvent): Move => ({ move: 'record', event });
const end = (ending: Ending): Move => record({ type: 'ended', ending, trigger: null });

/** The one thing that an open unit needs next. */
export function nextMove(unit: Unit, rules: Rules, seen: Observation, timing: Timing, nowMs: number): Move {
  const { target } = seen;
  const { pending } = unit.ledger;
  const { hasCommits, opensBranch } = targetRules(unit);
  const approved = !opensBranch && isLanding(approvedStatement(unit)) && seen.owedOwners.length === 0;
  const landed = seen.holdsCandidate && (approved || pending?.action.kind === 'land');
  if (hasCommits && target.head !== unit.head && !landed) return record({ type: 'head-moved', head: target.head });
  if (pending?.actor === 'app') return { move: 'settle', intent: pending };
  // Before judging staleness or expiry: the landing may be what moved the head.
  if (landed && unit.state === 'awaiting-approval' && !unit.landingRefusal) return land(unit, seen);
  const refusal = unit.landingRefusal;
  if (refusal && unit.state !== 'needs-review') {
    if (canCatchUp(unit, refusal, target)) return { move: 'refresh' };
    // These are faults of the commit, so handing it to another pusher would not help.
    if (refusal.kind === 'unsigned' || refusal.kind === 'secret') return record({ type: 'candidate-refused', refusal });
    return promote(unit, rules) ?? end({ cause: 'handed-over', refusal });
  }
  if (seen.holdsCandidate) return end({ cause: 'taken' });
  if (target.state !== 'open') return end({ cause: target.state });

  if (unit.rank === Infinity && !needsPerson(unit)) return record({ type: 'ranked', rank: topRank(seen.others) });

  const place = placeOf(unit, seen.others, target.head);
  const move = awaitsSuccessor(unit)
    ? goOn(unit, rules, seen, place)
    : byState(unit, rules, seen, place, timing, nowMs);
  if (move && move.move !== 'wait') return move;
  const statements = [...unit.statements, ...coveringStatements(unit)];
  const expiries = awaitsSignature(unit.state) ? statements.map(({ expires }) => Date.parse(expires)) : [];
  return { move: 'wait', until: Math.min(unit.touchedAt + timing.idleMs, move?.until ?? Infinity, ...expiries) };
}

/**
 * Without the Workflows permission, the App may push only workflow files that some branch has. A candidate's are its
 * base's, so if the head has changed them since, the same change on the head can be pushed.
 */
const canCatchUp = (unit: Unit, { kind }: PushRefusal, { head, state }: TargetState): boolean =>
  kind === 'workflows' &&
  state === 'open' &&
  !headsStoodOn(unit.terms).includes(head) &&
  !unit.fork &&
  !unit.refreshFailure &&
  !(unit.manifest?.change && changedPaths(unit.manifest.change).some((path) => path.startsWith('.github/workflows/')));

const awaitsSuccessor = (unit: Unit): boolean =>
  hasPendingFeedback(unit) && unit.manifest !== null && unit.state !== 'needs-review';

/** Has the agent go on with the pending feedback. After a failure, that is tried again once something has changed. */
function goOn(unit: Unit, rules: Rules, seen: Observation, place: Place): Move | undefined {
  // A half-published candidate would leave its refs in doubt for the next one.
  const publishing =
    unit.state === 'running' &&
    unit.candidate &&
    (publish(unit, unit.candidate, rules) ?? (unit.unconfirmedBranch && promote(unit, rules)));
  if (publishing) return publishing;
  return place.after || wasTried(unit, seen) ? undefined : { move: 'refresh' };
}

function byState(
  unit: Unit,
  rules: Rules,
  seen: Observation,
  place: Place,
  timing: Timing,
  nowMs: number,
): Move | undefined {
  const policyChanged = seen.policy.digest !== unit.terms.policy;
  const baseChanged = seen.baseBranch?.holdsOther === false;
  const moved = targetRules(unit).hasMoved(unit, seen.target);
  const whyOtherRules = rules.branch && rules.branch.name !== seen.target.intoRef ? 'retarget' : 'policy';
  const because = baseChanged
    ? 'base'
    : moved
      ? 'head'
      : policyChanged
        ? whyOtherRules
        : place.fits
          ? undefined
          : 'stack';
  const stale = because && record({ type: 'went-stale', because });
  const [statement] = unit.statements;
  const issue = !statement || hasExpired(statement, nowMs) ? ({ move: 'issue' } as const) : undefined;
  const approved = approvedStatement(unit) !== undefined && seen.owedOwners.length === 0;

  switch (unit.state) {
    case 'queued':
      return unit.waitsFor && !place.after ? { move: 'place', beneath: place.beneath } : undefined;
    case 'running':
      if (!unit.manifest) return undefined;
      if (!unit.candidate) return report(unit);
      return (
        publish(unit, unit.candidate, rules) ??
        (unit.fork ? undefined : promote(unit, rules)) ??
        stale ?? { move: 'issue' }
      );
    case 'awaiting-approval':
      return stale ?? issue ?? (approved && isItsTurn(unit, seen) ? land(unit, seen) : undefined);
    case 'unverified':
      return unit.beforeRevision ? record({ type: 'restored', terms: unit.beforeRevision.terms }) : undefined;
    case 'blocked':
      if (policyChanged) return end({ cause: 'policy-changed' });
      return issue ?? (approved ? record({ type: 'action-released' }) : undefined);
    case 'needs-review': {
      if (issue || unit.issuedOn !== unit.head || statement?.policy !== (seen.policy.digest ?? unit.terms.policy))
        return { move: 'issue' };
      const chosen = unit.statements.find(({ nonce }) => unit.approvals.some((approval) => approval.nonce === nonce));
      return chosen?.action === 'resolve' ? record({ type: 'resolved', decision: chosen.decision }) : undefined;
    }
    case 'stale': {
      if (unit.candidateRefusal)
        return canCatchUp(unit, unit.candidateRefusal, seen.target) ? { move: 'refresh' } : undefined;
      if (unit.staleBecause === 'stack' && !because) return record({ type: 'reinstated' });
      if (unit.fork || place.after || wasTried(unit, seen)) return undefined;
      // The App declines this refresh, and people should hear so at once.
      if (seen.baseBranch?.isRetargeted) return { move: 'refresh' };
      // Only pushes need time to settle, and only for the lowest unit while nobody waits for it.
      const isDue = (unit.staleBecause === 'stack' && !moved) || place.beneath.length > 0 || isAwaited(seen.others);
      const settledAt = unit.headMovedAt + timing.settleMs;
      return isDue || nowMs >= settledAt ? { move: 'refresh' } : { move: 'wait', until: settledAt };
    }
    default:
      return undefined;
  }
}

/** A stack lands from the bottom, one push for each unit. */
export const isItsTurn = (unit: Unit, { target, others }: Observation): boolean =>
  !unit.terms.beneath || (hasLandedBeneath(unit, others) && target.head === expectedHead(unit));

/** All that a refresh would be frozen on. */
export function refreshTarget(unit: Unit, { others, policy, baseBranch }: Observation): string {
  const top = placeOf(unit, others, unit.head).beneath.at(-1)?.commit;
  return [unit.head, top, policy.commit, policy.shared, policy.branch, baseBranch?.name, baseBranch?.tip]
    .filter(Boolean)
    .join(' ');
}

const wasTried = (unit: Unit, seen: Observation): boolean => unit.refreshFailure?.against === refreshTarget(unit, seen);

/** Performs the action, or sets the candidate aside if GitHub has refused it. */
function act(unit: Unit, action: Planned): Move {
  const failure = unit.ledger.failed.get(action.key);
  if (!failure)
    return action.kind === 'set-ref' && action.args.branch ? { move: 'push-branch', action } : { move: 'act', action };
  const kind = PushRefusal.shape.kind.catch('other').parse(failure.code);
  return record({ type: 'candidate-refused', refusal: { kind, message: failure.reason } });
}

/** Posts a review, an answer or an explanation, and then ends the unit. */
function report(unit: Unit): Move {
  const replying = threadWriteDue(unit);
  if (replying) return { move: 'act', action: replying };
  const key = 'report';
  const { replies, answer } = unit.manifest ?? {};
  const repliesSayAll = replies && !answer;
  const failure = unit.ledger.failed.get(repliesSayAll ? 'reply-in-threads' : key);
  if (failure) return end({ cause: 'report-refused', detail: failure.reason });
  if (unit.ledger.done.has(key) || repliesSayAll || hasNoNews(unit)) return end({ cause: 'reported' });
  const content = digestOf([unit.manifest?.review, unit.manifest?.answer]);
  return { move: 'act', action: { kind: 'post-report', key, args: { content } } };
}

/** A review that nobody asked for, and that has nothing to add to the last, shows in its check alone. */
function hasNoNews(unit: Unit): boolean {
  const review = unit.manifest?.review;
  return isUnasked(unit) && review?.fixed?.length === 0 && review.findings.length === 0;
}

function publish(unit: Unit, candidate: Candidate, rules: Rules): Move | undefined {
  if (candidate.transportRef) return undefined;
  const ref = transportRef(unit.id, unit.transportRefs + 1);
  const pin = (purpose: 'stage' | 'transport', name: string, branch?: BranchPlan): Move => {
    const args = { purpose, ref: name, from: null, to: candidate.commit, ...(branch && { branch }) };
    return act(unit, { kind: 'set-ref', key: name, args });
  };
  const mustBeSigned = rules.commits === 'verified' || unit.terms.signedCommits;
  if (!mustBeSigned || candidate.madeByGitHub)
    return pin('transport', ref, unit.fork ? undefined : branchDue(unit, rules));
  // GitHub can only commit a tree that it has.
  if (!unit.refs.has(`${ref}-tree`)) return pin('stage', `${ref}-tree`);
  return act(unit, {
    kind: 'create-commit',
    key: `${ref}-commit`,
    args: { tree: candidate.tree, parent: unit.terms.base },
  });
}

type BranchPlan = { key: string; ref: string; from: string | null; to: string };

function promote(unit: Unit, rules: Rules): Move | undefined {
  const due = branchDue(unit, rules);
  if (!due) return undefined;
  const { key, ...update } = due;
  return { move: 'push-branch', action: { kind: 'set-ref', key, args: { purpose: 'branch', ...update } } };
}

function branchDue(unit: Unit, rules: Rules): BranchPlan | undefined {
  const { candidate } = unit;
  if (!candidate || candidate.branch || !rules.profile.branch || unit.terms.adopts) return undefined;
  if (candidate.branchRisk && !unit.landingRefusal) return undefined;
  // Where the signature is what makes a branch, an earlier one is only for CI.
  if (targetRules(unit).opensBranch && !rules.profile.ci) return undefined;
  const givenUp = [...unit.ledger.retired].filter((key) => key.startsWith('refs/heads/')).length;
  const ref = `refs/heads/${candidateBranch(unit)}${givenUp > 0 ? `-${givenUp + 1}` : ''}`;
  const key = `${ref}:${unit.revision}`;
  // The transport ref is enough to review and to land, so a repository that forbids new branches loses only those.
  if (unit.ledger.failed.has(key)) return undefined;
  return { key, ref, from: unit.refs.get(ref) ?? null, to: candidate.commit };
}

function land(unit: UnitWithCandidate, { target, holdsCandidate }: Observation): Move {
  const args = {
    ref: `refs/heads/${targetRules(unit).landingBranch(unit, target)}`,
    base: expectedHead(unit),
    candidate: unit.candidate.commit,
  };
  // A landing that has happened already is adopted however late it is.
  const deadline = holdsCandidate ? undefined : approvedStatement(unit)?.expires;
  return { move: 'act', action: { kind: 'land', key: `land:${args.candidate}`, args, ...(deadline && { deadline }) } };
}
