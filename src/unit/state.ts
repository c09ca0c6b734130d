import type { ApprovalPolicy } from '../policy/schema.ts';
import type { CauseRef } from './cause.ts';
import type { Approval, BranchRisk, Ending, Origin, PushRefusal, RefreshFailure, Terms, VoidReason } from './events.ts';
import type { Ledger } from './gate/ledger.ts';
import type { Artifact, Change, Manifest, Question } from './manifest.ts';
import type { Covered, Person } from './packet.ts';
import { isLanding, type Statement } from './statement.ts';

export const openStates = [
  'queued',
  'running',
  'blocked',
  'awaiting-answer',
  'awaiting-approval',
  'stale',
  'unverified',
  'needs-review',
] as const;
export const finalStates = ['landed', 'handed-over', 'reported', 'rejected', 'cancelled', 'failed'] as const;
export type State = (typeof openStates)[number] | (typeof finalStates)[number];

export const isFinal = (state: State): boolean => finalStates.some((final) => final === state);

/** States in which the check shows a statement to sign. */
export const awaitsSignature = (state: State): boolean =>
  state === 'awaiting-approval' || state === 'blocked' || state === 'needs-review';

/** Why a unit gets a new status comment. `ended` asks nothing of anyone. */
export type Notice = 'sign' | 'decide' | 'mend' | 'refresh' | 'take' | 'failed' | 'ended';

/** The verified commit, and how far it has been published. */
export type Candidate = {
  commit: string;
  tree: string;
  /** Set once GitHub has made the commit, under `commits: verified`. */
  madeByGitHub: boolean;
  transportRef: string | null;
  /** The branch's full ref, once it holds this candidate. */
  branch: string | null;
  /** Why it gets no branch before it is approved. */
  branchRisk: BranchRisk | null;
};

/** A change as reviewers were shown it. It has a candidate if it was offered to them. */
export type Version = { terms: Terms; change: Change; candidate: Candidate | null };

/** An answer or a correction. */
export type Feedback = {
  by: Person;
  cause: CauseRef;
  text: string;
  saidAt: string;
  /** The target's head when it was given. */
  head: string;
  /** What it answers. */
  question: Question | undefined;
  /** The digest of the packet that holds it, or null while it is pending. */
  packet: string | null;
};

/** An approval of a landing that became void with its statement. */
export type Lapse = {
  approval: Approval;
  because: NonNullable<Facts['staleBecause']> | 'refresh' | 'revise' | 'expired' | 'superseded';
};

export const candidateStates = ['awaiting-approval', 'stale', 'landed', 'handed-over'] as const;
type CandidateState = (typeof candidateStates)[number];

export type UnitWithCandidate = Facts & { readonly state: CandidateState; candidate: Candidate };

/** A unit as its journal describes it. The fold changes its state through `enter`, which insists on the state's data. */
export type Unit =
  UnitWithCandidate | (Facts & { readonly state: Exclude<State, CandidateState>; candidate: Candidate | null });

/** What a unit has in every state. Times are epoch milliseconds. */
type Facts = Omit<Origin, 'pr' | 'trigger'> & {
  /** Of the pull request or the issue. */
  number: number;
  /** What started the unit. */
  cause: CauseRef;
  terms: Terms;
  /** How many successor packets there have been. */
  revision: number;
  /** Every packet's digest, oldest first. */
  packets: string[];
  /** Everyone who had a say in the task: who asked, revised, or asked for the unit that this one retries. */
  requesters: Person[];
  /** Who gave the feedback, by the digest of the packet that holds it. */
  revisers: Map<string, Person>;
  /** Answers and corrections, oldest first. A revision of a unit at rest goes straight into its packet instead. */
  feedback: Feedback[];
  openedAt: number;
  /** When a person last acted on it. */
  touchedAt: number;
  endedAt: number | null;
  /** The pull request's head as last seen, where the check belongs. On an issue it is the base. */
  head: string;
  headMovedAt: number;

  /** Orders the stack, lowest first. Infinity while the unit has lost its place, and null if it was opened outside any stack. */
  rank: number | null;
  /** Set until a queued unit's turn comes: the unit that was at work when it was asked for. */
  waitsFor: string | null;
  /** Whether the current packet is a refresh that applies the change again. */
  isRebuilt: boolean;
  /** The units from beneath it that the last refresh, or try at one, left out. */
  without: string[];
  /** Set if a change to the stack cost it approvals, until it has been rebuilt. */
  lostApprovals: boolean;

  /** The attempt that may act now. */
  attempt: { number: number; generation: string; startedAt: number } | null;
  attempts: number;
  /** Attempts lost since the packet was frozen. */
  losses: number;
  checkpoint: Artifact | null;
  /** The current packet's result. While the state is still `running`, it is being published, or feedback is pending. */
  manifest: Manifest | null;
  /** Results of earlier packets, oldest first. */
  earlierManifests: Manifest[];
  /** Results of revisions from which the unit went back. */
  discardedManifests: Manifest[];
  /** The version that the next revision is compared with. */
  lastShown: Version | null;
  /** The version that the current change is compared with. A refresh keeps it. */
  versionBefore: Version | null;
  /** While a verified candidate is being revised: what the unit goes back to if that fails. */
  beforeRevision: { terms: Terms; manifest: Manifest; candidate: Candidate; versionBefore: Version | null } | null;
  /** Set once it has gone back. The manifest is null if no attempt finished. */
  failedRevision: { manifest: Manifest | null } | null;
  /** A revision has failed, and no offer has said so yet. */
  isFailureUntold: boolean;
  /** The last revision was asked for by someone who could not know that one before it had failed. */
  followsFailure: boolean;
  /** How many transport refs have been used or given up. */
  transportRefs: number;
  /** The refs that the App has made and not removed, with their commits. */
  refs: Map<string, string>;

  /** Set once another branch has blocked the usual name of one of its own. */
  flatBranches: boolean;
  /** A branch that may have been pushed, though no receipt says so. */
  unconfirmedBranch: { ref: string; to: string } | null;
  /** What can be signed now: one statement, or for a conflict one per decision. */
  statements: Statement[];
  /** The pull request's head when those were issued. */
  issuedOn: string;
  /** Statements that were replaced or used, oldest first. */
  pastStatements: Statement[];
  approvals: Approval[];
  /** Approvals of the current statements that no longer count. */
  voided: { approval: Approval; reason: VoidReason }[];
  lapsed: Lapse[];
  /** Every approval ever accepted, with its statement. */
  acceptedApprovals: { approval: Approval; statement: Statement }[];
  /** Who signed an earlier candidate, by its patch id. */
  signedPatches: Map<string, string[]>;

  /** While frozen only because a ref was read as missing: what the unit goes back to if git shows the ref intact. */
  beforeFreeze: Pick<Unit, 'statements' | 'approvals' | 'voided' | 'signedPatches' | 'issuedOn' | 'headMovedAt'> | null;
  /** While `blocked`: what the pending intent would do. */
  preview: string | null;
  /**
   * `base` means that a merge's second parent is not, or no longer, from the pull request's base branch, and `retarget`
   * that the pull request now goes into a branch with other rules. `stack` means that other candidates are beneath it now.
   */
  staleBecause: 'head' | 'policy' | 'base' | 'retarget' | 'stack' | null;
  refreshFailure: { against: string; failure: RefreshFailure } | null;
  /** Set while the unit is stale because GitHub refused its candidate, and if it ends so. */
  candidateRefusal: PushRefusal | null;
  /** Why an approved landing did not happen and a new statement must be signed. */
  signAgainBecause: 'name-blocked' | 'workflows' | null;
  /** Set once an approved landing was refused. The unit is then handed over. */
  landingRefusal: PushRefusal | null;
  /** Set before the state is final only while a landing that may already have happened is being settled. */
  ending: Ending | null;
  purged: boolean;
  /** Whether its result is words to post: a review, an answer or an explanation. */
  reports: boolean;
  /** How often people have had to be told of it, and what for, until one of them responds. */
  notices: number;
  notice: Notice | null;
  /** Causes that have had their effect, so that a repeated delivery does nothing. */
  handled: Set<string>;
  ledger: Ledger;
};

/** The approvals of one statement. Those of a landing count together, whichever statement of the stack was signed. */
export const approvalsOf = (unit: Unit, statement: Statement): Approval[] =>
  isLanding(statement) ? unit.approvals : unit.approvals.filter(({ nonce }) => nonce === statement.nonce);

/** The statement that enough people have approved, going by the journal alone. */
export const approvedStatement = (unit: Unit): Statement | undefined =>
  unit.statements.find((statement) => approvalsOf(unit, statement).length >= unit.terms.quorum);

/** The feedback that no packet holds yet. While there is any, the agent is interrupted and no landing can be signed. */
export const pendingFeedback = ({ feedback }: Unit): Feedback[] => feedback.filter(({ packet }) => packet === null);

export const hasPendingFeedback = (unit: Unit): boolean => pendingFeedback(unit).length > 0;

/** The question or plan that awaits an answer. */
export const openQuestion = ({ state, manifest }: Unit): Question | undefined =>
  state === 'awaiting-answer' ? manifest?.question : undefined;

export const isRequester = ({ requesters }: Unit, { id }: Person): boolean => requesters.some((one) => one.id === id);

/** Everything that was paid for. */
export const manifestsOf = ({ earlierManifests, discardedManifests, manifest }: Unit): Manifest[] => [
  ...earlierManifests,
  ...discardedManifests,
  ...(manifest ? [manifest] : []),
];

/** Those who may not approve it, because they asked for it. */
export function barredFrom(unit: Unit, { self, revisers }: Pick<ApprovalPolicy, 'self' | 'revisers'>): Person[] {
  if (self) return [];
  return revisers ? askersOf(unit) : unit.requesters;
}

/** Whether giving feedback would cost this person their right to approve. */
export const wouldBar = (
  unit: Unit,
  { self, revisers }: Pick<ApprovalPolicy, 'self' | 'revisers'>,
  person: Person,
): boolean => !self && !revisers && !isRequester(unit, person);

/** The requesters, without those who only gave feedback. */
export const askersOf = ({
  requester,
  earlierRequesters = [],
}: Pick<Origin, 'requester' | 'earlierRequesters'>): Person[] => [requester, ...earlierRequesters];

/** Whether a trigger started it on an event that was nobody's request. */
export const isUnasked = ({ when }: Pick<Origin, 'when'>): boolean =>
  when !== undefined && when !== 'labeled' && when !== 'changes-requested';

/** The parents that the candidate must have. */
export const parentsOf = ({ terms }: Pick<Unit, 'terms'>): string[] => [
  terms.base,
  ...(terms.other ? [terms.other] : []),
];

/** Where the target's head must stand for the candidate alone to land. */
export const expectedHead = ({ terms }: Unit): string => terms.base;

/** The target's head when the packet was frozen, which on a stack is the parent of the lowest candidate. */
export const frozenHead = ({ base, beneath }: Pick<Terms, 'base' | 'beneath'>): string =>
  beneath?.[0]?.parents[0] ?? base;

/** The heads that a unit stands on: the frozen one, then each commit beneath it. At any other, it is stale. */
export const headsStoodOn = (terms: Pick<Terms, 'base' | 'beneath'>): string[] => [
  frozenHead(terms),
  ...(terms.beneath ?? []).map(({ commit }) => commit),
];

/** The candidates beneath a unit that have not landed while the target is at `head`, lowest first. */
export const stillBeneath = (terms: Pick<Terms, 'base' | 'beneath'>, head: string): Covered[] =>
  (terms.beneath ?? []).slice(Math.max(0, headsStoodOn(terms).indexOf(head)));

/** Whether the change, and what the agent and the checks said of it, must not be shown. */
export const hasRefusedSecret = ({ candidateRefusal, landingRefusal }: Unit): boolean =>
  (candidateRefusal ?? landingRefusal)?.kind === 'secret';

/** The number of the pull request that an issue's unit has opened. */
export const openedPullRequest = ({ ledger, candidate }: Unit) =>
  candidate ? ledger.done.get(`land:${candidate.commit}`)?.receipt.pr : undefined;

/** The keys that start with `prefix`, of what has been rendered or may have been. */
export const renderedKeys = ({ ledger }: Unit, prefix: string): string[] => [
  ...new Set([...ledger.done.keys(), ...ledger.background.keys()].filter((key) => key.startsWith(prefix))),
];

export const checkKey = (commit: string): string => `check:${commit}`;

/** The commits on which the unit has, or may have, a check run. The last rendered comes last. */
export const checkedCommits = (unit: Unit): string[] =>
  renderedKeys(unit, checkKey('')).map((key) => key.slice(checkKey('').length));
