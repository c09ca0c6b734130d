import { standingApprovers } from '../approval/standing.ts';
import type { OwnCheck } from '../github/checks.ts';
import { owedOwners } from '../policy/reviewers.ts';
import { checkMarks, type LoadedUnit, packetOf } from '../services/loaded-unit.ts';
import { ownerListsFor, rulesAt } from '../services/policy.ts';
import type { Repository } from '../services/repository.ts';
import { readStack } from '../services/stack.ts';
import { baseBranchOf } from '../targets/base-branch.ts';
import { targetOf } from '../targets/table.ts';
import { causeKey } from '../unit/cause.ts';
import type { CiReporter } from '../unit/ci-services.ts';
import type { Observation } from '../unit/decide/next.ts';
import { subjectOf } from '../unit/gate/ledger.ts';
import { changedPaths } from '../unit/manifest.ts';
import { frozenHead, headsStoodOn, isFinal, type Unit } from '../unit/state.ts';
import type { TargetState } from '../unit/target.ts';
import { targetRules } from '../unit/target-rules.ts';

/** An observation, and what came in the same trip: the unit's check runs by commit, and the refs that were asked for. */
export type Look = Observation & {
  checks: Map<string, OwnCheck[]>;
  refs: Map<string, string | null>;
  /** Read while a candidate waits to be published. */
  ciReporters: CiReporter[] | null | undefined;
};

const concernsPolicy = ({ manifest, state, ledger }: Unit): boolean =>
  manifest !== null || state === 'needs-review' || ledger.pending?.actor === 'agent';

/** Changes whenever observing the unit would have to ask GitHub something new, or count other approvals for its owners. */
export function observationKey(unit: Unit): string {
  const { revision, terms, acceptedApprovals, approvals, feedback } = unit;
  const counted = approvals.map(({ source }) => causeKey(source));
  return [revision, terms.packet, concernsPolicy(unit), acceptedApprovals.length, feedback.length, ...counted].join();
}

export function pathsAtStake({ ledger, manifest }: Unit): string[] {
  const { pending } = ledger;
  if (pending?.actor === 'agent') return pending.action.risk === 'write' ? [subjectOf(pending.action.args)] : [];
  return manifest?.change ? changedPaths(manifest.change) : [];
}

async function holds(repository: Repository, unit: Unit, target: TargetState): Promise<boolean> {
  const { candidate, ledger } = unit;
  const action = ledger.pending?.action;
  if (targetRules(unit).opensBranch && action?.kind === 'land')
    return Boolean(await targetOf(repository, unit).landed(target, action.args));
  if (!candidate?.transportRef || unit.terms.adopts || headsStoodOn(unit.terms).includes(target.head)) return false;
  return target.head === candidate.commit || repository.api.isAncestor(candidate.commit, target.head);
}

/** An earlier candidate's branch counts too: a service may build only branches like it. */
export function ciReportersFor({ repository, journal }: LoadedUnit): Promise<CiReporter[] | null> {
  const { terms, refs } = journal.state;
  const branches = [...refs.keys()].filter((ref) => ref.startsWith('refs/heads/'));
  return targetOf(repository, journal.state).ciReporters(frozenHead(terms), branches);
}

/**
 * Reads what a decision about the unit depends on, and trusts no webhook for it. Each approval is verified again on
 * the way, and one that no longer stands is voided in the journal.
 */
export async function observeUnit(loaded: LoadedUnit, refNames: readonly string[] = []): Promise<Look> {
  const { services, repository, journal } = loaded;
  const unit = journal.state;
  const { packet } = await packetOf(services, unit);
  const isOpen = !isFinal(unit.state);
  const { hasCommits, opensBranch } = targetRules(unit);
  const publishes = isOpen && unit.candidate?.transportRef === null && !opensBranch && !unit.fork;
  const [{ target, others }, commit, checks, refs, ciReporters] = await Promise.all([
    targetOf(repository, unit)
      .read()
      .then((read) => (isOpen ? readStack(services, repository, unit, read) : { target: read, others: [] })),
    isOpen && concernsPolicy(unit) ? repository.api.defaultHead() : packet.policy.commit,
    isOpen ? checkMarks(loaded) : new Map<string, OwnCheck[]>(),
    Promise.all(refNames.map(async (ref) => [ref, await repository.api.refAt(ref)] as const)),
    publishes ? ciReportersFor(loaded) : undefined,
  ]);
  const { head } = target;
  if (isOpen && head !== unit.head && hasCommits && !checks.has(head)) {
    checks.set(head, (await checkMarks(loaded, [head])).get(head) ?? []);
  }
  const holdsCandidate = isOpen && (await holds(repository, unit, target));
  const baseBranch =
    isOpen && unit.manifest && packet.merge ? await baseBranchOf(repository, packet.merge, target) : undefined;

  const current =
    isOpen && concernsPolicy(unit)
      ? await rulesAt(services, repository, commit, unit.profile, target.intoRef)
      : packet.policy;
  if ('unread' in current) services.doubts.confirm(unit.id, 'The shared policy cannot be read');
  const rules = 'rules' in current ? current.rules : undefined;
  const { approval } = rules ?? packet.policy.rules;
  const ownerLists = isOpen
    ? await ownerListsFor(repository, commit, approval.reviewers, () => pathsAtStake(unit))
    : [];
  const policy = {
    commit,
    digest: 'digest' in current ? current.digest : null,
    branch: rules?.branch?.name,
    ...('sharedCommit' in current && { shared: current.sharedCommit }),
    sharedRepository: 'commit' in current ? current.rules.shared?.repository.toLowerCase() : current.sharedRepository,
  };

  // What the App has landed has landed, whatever became of its approvals since.
  const landed = holdsCandidate && unit.ledger.pending?.action.kind === 'land';
  const standing = isOpen && !landed ? await standingApprovers(loaded, unit.approvals, approval, ownerLists) : [];
  const owed = owedOwners(approval.reviewers, standing, ownerLists);
  return {
    target,
    others,
    holdsCandidate,
    baseBranch,
    policy,
    approval,
    ownerLists,
    owedOwners: owed,
    checks,
    refs: new Map(refs),
    ciReporters,
  };
}
