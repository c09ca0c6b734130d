import type { Role } from '../policy/reviewers.ts';
import { at, type Client, fullPages } from './client.ts';
import { ifFound } from './errors.ts';

export type Account = { login: string; id: number; bot: boolean };

export type RawAccount = { login: string; id: number | bigint; type?: string } | null | undefined;

/** GitHub shows a deleted account as null, or as this user. */
const ghost: Account = { login: 'ghost', id: 10137, bot: false };

export const accountOf = (raw: RawAccount): Account =>
  raw ? { login: raw.login, id: Number(raw.id), bot: raw.type === 'Bot' } : ghost;

/** In GraphQL a bot's login comes without its suffix, and could pass for a person's. */
export const loginOf = (actor: { __typename: string; login: string } | null): string =>
  actor ? `${actor.login}${actor.__typename === 'Bot' ? '[bot]' : ''}` : ghost.login;

type Powers = { admin?: boolean; maintain?: boolean; push?: boolean };

/** A custom role has a name of its own, so it is judged by what it may do. */
function roleFrom(name: string | undefined, { admin, maintain, push }: Powers): Role | null {
  if (admin) return 'admin';
  if (maintain || name === 'maintain') return 'maintain';
  return push ? 'write' : null;
}

/** Null without write access. */
export async function getRole(client: Client, repo: string, username: string): Promise<Role | null> {
  const found = await ifFound(client.rest.repos.getCollaboratorPermissionLevel({ ...at(repo), username }));
  if (!found) return null;
  const { permission, role_name, user } = found.data;
  const maintain = user?.permissions?.maintain;
  return roleFrom(role_name, { admin: permission === 'admin', maintain, push: permission === 'write' });
}

export async function mayRead(client: Client, repo: string, username: string): Promise<boolean> {
  const found = await ifFound(client.rest.repos.getCollaboratorPermissionLevel({ ...at(repo), username }));
  return found !== null && found.data.permission !== 'none';
}

export type Writer = { login: string; role: Role };

/** Everyone with write access, by any route. Null if one request does not list all collaborators. */
export async function listWriters(client: Client, repo: string): Promise<Writer[] | null> {
  const { data, headers } = await client.rest.repos.listCollaborators({ ...at(repo), ...fullPages });
  if (headers.link?.includes('rel="next"')) return null;
  return data.flatMap(({ login, role_name, permissions }) => {
    const role = roleFrom(role_name, permissions ?? {});
    return role ? [{ login, role }] : [];
  });
}

/** `team` is `@org/team`. Someone who is only invited is not a member. */
export async function isTeamMember(client: Client, team: string, username: string): Promise<boolean> {
  const { owner: org, repo: team_slug } = at(team.replace(/^@/, ''));
  const found = await ifFound(client.rest.teams.getMembershipForUserInOrg({ org, team_slug, username }));
  return found?.data.state === 'active';
}

export async function listSigningKeys(client: Client, username: string): Promise<string[]> {
  const keys = await ifFound(client.paginate(client.rest.users.listSshSigningKeysForUser, { username, ...fullPages }));
  return (keys ?? []).map(({ key }) => key);
}
