import { isAdmitted, pinnedKeys } from '../policy/reviewers.ts';
import type { Repository } from '../services/repository.ts';
import type { Observation } from '../unit/decide/next.ts';
import { barredFrom, type Unit } from '../unit/state.ts';
import { writersAmong } from './standing.ts';

/** A team that is larger hears only through those who have a part in the pull request or the issue. */
const smallTeam = 5;
const mostMentions = 10;

/** Who to ask for a signature: logins, and teams as `org/team`. */
export async function likelySigners(repository: Repository, unit: Unit, seen: Observation): Promise<string[]> {
  const { approval, ownerLists, target } = seen;
  const named = [...approval.reviewers, ...ownerLists.flat()].flatMap(
    (entry) => /^@([\w-]+(?:\/[\w.-]+)?)$/.exec(entry)?.[1] ?? [],
  );
  const roles = approval.reviewers.filter((entry) =>
    entry === 'codeowners' ? ownerLists.length === 0 : !entry.startsWith('@'),
  );
  const writers =
    roles.length > 0
      ? ((await repository.api.writers()) ?? (await writersAmong(repository, target.involved.slice(0, mostMentions))))
      : [];
  const barred = barredFrom(unit, approval).map(({ login }) => login.toLowerCase());
  const mayApprove = (login: string) =>
    !barred.includes(login.toLowerCase()) &&
    (login.includes('/') || approval.signature === 'optional' || pinnedKeys(approval, login)?.length !== 0);
  const byRole = writers
    .flatMap((one) => (isAdmitted(roles, { ...one, teams: [] }, []) ? one.login : []))
    .filter(mayApprove);
  const near = byRole.length <= smallTeam ? byRole : byRole.filter((login) => target.involved.includes(login));
  return [...new Set([...named.filter(mayApprove), ...near].map((login) => login.toLowerCase()))].slice(
    0,
    mostMentions,
  );
}
