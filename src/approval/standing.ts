import { sha256 } from '../formats/json.ts';
import type { Writer } from '../github/people.ts';
import { isAdmitted, pinnedKeys, type Standing, teamsIn } from '../policy/reviewers.ts';
import type { ApprovalPolicy } from '../policy/schema.ts';
import { type LoadedUnit, readUnits } from '../services/loaded-unit.ts';
import type { Repository } from '../services/repository.ts';
import { passkeyFault } from '../signing/passkey.ts';
import { causeKey } from '../unit/cause.ts';
import { coveringFault, coveringStatements, reliedOn } from '../unit/covering.ts';
import type { Observation } from '../unit/decide/next.ts';
import type { Approval, VoidReason } from '../unit/events.ts';
import { ImpossibleHistory } from '../unit/gate/ledger.ts';
import { approvedStatement, type Unit } from '../unit/state.ts';
import { hasExpired } from '../unit/statement.ts';

export async function standingOf(
  repository: Repository,
  login: string,
  entries: readonly string[],
  ownerLists: string[][],
): Promise<Standing> {
  const teams = teamsIn(entries, ownerLists);
  const [role, ...member] = await Promise.all([
    repository.api.role(login),
    ...teams.map((team) => repository.api.inTeam(team, login)),
  ]);
  return { login, role, teams: teams.filter((_, index) => member[index]) };
}

export async function writersAmong({ api }: Repository, logins: readonly string[]): Promise<Writer[]> {
  const people = await Promise.all([...new Set(logins)].map(async (login) => ({ login, role: await api.role(login) })));
  return people.flatMap(({ login, role }) => (role ? { login, role } : []));
}

export const keysOf = async (repository: Repository, approval: ApprovalPolicy, login: string): Promise<string[]> =>
  pinnedKeys(approval, login) ?? repository.api.signingKeys(login);

const unitsReliedOn = async ({ services, journal }: LoadedUnit): Promise<Unit[]> =>
  coveringStatements(journal.state).length > 0 ? readUnits(services, reliedOn(journal.state)) : [];

/** Verifies each approval again, and voids in the journal those that no longer stand. */
export async function standingApprovers(
  loaded: LoadedUnit,
  approvals: Approval[],
  rules: ApprovalPolicy,
  ownerLists: string[][],
) {
  const { services, repository, journal } = loaded;
  const stack = await unitsReliedOn(loaded);
  const judge = async (approval: Approval): Promise<Standing | VoidReason> => {
    const fault = coveringFault(approval, stack, services.store.now());
    if (fault) return fault;
    const { by, source, body, signature } = approval;
    const [remark, person, keys] = await Promise.all([
      repository.api.remark(journal.state.number, source),
      standingOf(repository, by.login, rules.reviewers, ownerLists),
      signature ? keysOf(repository, rules, by.login) : [],
    ]);
    if (!remark) return 'deleted';
    if (remark.dismissed) return 'dismissed';
    if (bodyDigest(remark.body) !== body) return 'edited';
    if (!isAdmitted(rules.reviewers, person, ownerLists)) return 'ineligible';
    if (signature && passkeyFault(signature.armoured, services.settings.publicUrl)) return 'key-withdrawn';
    const trusted = keys.some((key) => key.split(/\s+/, 2).join(' ') === signature?.key);
    return !signature || trusted ? person : 'key-withdrawn';
  };
  const verdicts = await Promise.all(approvals.map(async (approval) => ({ approval, verdict: await judge(approval) })));
  const standing: Standing[] = [];
  for (const { approval, verdict } of verdicts) {
    if (typeof verdict !== 'string') {
      standing.push(verdict);
      continue;
    }
    // The other reasons are each an absence, which is also what a hiccup looks like.
    if (!['edited', 'dismissed', 'expired', 'superseded'].includes(verdict))
      services.doubts.confirm(
        journal.state.id,
        `The approval ${approval.source.id} by ${approval.by.login} is void (${verdict})`,
      );
    const voided = { type: 'approval-voided', source: approval.source, reason: verdict } as const;
    await journal.append(voided, { wake: true }).catch((error) => {
      // A step and a governed attempt can both find it void.
      const isLeft = journal.state.approvals.some(({ source }) => causeKey(source) === causeKey(approval.source));
      if (isLeft || !(error instanceof ImpossibleHistory)) throw error;
    });
  }
  return standing;
}

export const bodyDigest = (body: string): string => sha256(body.replaceAll('\r\n', '\n').trim());

/** Whether each covering statement that the unit's approvals are of is still valid. */
export async function isStillCovered(loaded: LoadedUnit): Promise<boolean> {
  const stack = await unitsReliedOn(loaded);
  return !loaded.journal.state.approvals.some((one) => coveringFault(one, stack, loaded.services.store.now()));
}

/** Whether the approvals in the journal, which `seen` has just verified against GitHub, allow their statement now. */
export function isApproved({ services, journal }: LoadedUnit, seen: Observation): boolean {
  const unit = journal.state;
  const statement = approvedStatement(unit);
  if (!statement || hasExpired(statement, services.store.now()) || unit.ending) return false;
  return seen.target.state === 'open' && seen.policy.digest === statement.policy && seen.owedOwners.length === 0;
}
