import { isDeepStrictEqual } from 'node:util';
import { obstacleFor } from '../../approval/obstacle.ts';
import { bareKey } from '../../formats/ssh-signature.ts';
import { GitHubError } from '../../github/errors.ts';
import { listSigningKeys } from '../../github/people.ts';
import { findOwnRemark } from '../../github/remarks.ts';
import type { CoveredStanding, Reviewer, Signing, Verdict } from '../../messages/page/decide.ts';
import { needsSignature } from '../../messages/unit/story.ts';
import { pinnedKeys } from '../../policy/reviewers.ts';
import type { ApprovalPolicy } from '../../policy/schema.ts';
import type { Repository } from '../../services/repository.ts';
import type { Services } from '../../services/services.ts';
import { passkeyChallenge } from '../../signing/passkey.ts';
import { loadObservation } from '../../store/pages/observations.ts';
import { passkeysOf } from '../../store/pages/passkeys.ts';
import { findUnit, wake } from '../../store/units.ts';
import type { Unit } from '../../unit/state.ts';
import { isLanding, statementLine } from '../../unit/statement.ts';
import type { UnitView } from '../../unit/view.ts';
import type { Access } from './access.ts';
import type { Visitor } from './frame.ts';
import type { PageUnit, UnitReaders } from './unit.ts';

/** Longer than the App needs while all is well. */
const promptMs = 60_000;

/** What a page offers is advice. The App judges each comment by itself when it arrives. */
export function unitReaders({ store, log }: Services, access: Access): UnitReaders {
  /** `posted` is the comment's id and its time in seconds. */
  async function verdictOn(
    visitor: Visitor,
    repository: Repository,
    unit: Unit,
    posted: string,
  ): Promise<Verdict | null> {
    const [, id, seconds] = /^(\d{1,20})-(\d{1,11})$/.exec(posted) ?? [];
    if (!id) return null;
    const given = unit.acceptedApprovals.find(
      ({ approval: { source } }) => source.kind === 'comment' && source.id === id,
    );
    if (given) {
      const { approval, statement } = given;
      if (approval.by.id !== visitor.person.id) return null;
      // That of an action or a decision is spent by being used.
      const lapsed = isLanding(statement)
        ? !unit.approvals.includes(approval)
        : unit.voided.some((one) => one.approval === approval);
      return { verdict: lapsed ? 'lapsed' : 'counted' };
    }
    if (unit.handled.has(`comment-${id}`)) return { verdict: 'done' };
    const marker = `<!-- countersign:reply:comment-${id}:`;
    const since = new Date((Number(seconds) - 1) * 1000).toISOString();
    const wanted = { kind: 'comment', botLogin: repository.bot.login, marker, since } as const;
    const reply = await findOwnRemark(visitor.client, repository.name, unit.number, wanted);
    if (reply)
      return { verdict: 'refused', reply: reply.body.slice(0, reply.body.indexOf(marker)).replace(/^@\S+ /, '') };
    return { verdict: store.now() - Number(seconds) * 1000 > promptMs ? 'overdue' : 'pending' };
  }

  async function signingOf(
    visitor: Visitor,
    repository: Repository,
    { unit, packet }: UnitView,
    ownerLists: string[][],
    current: ApprovalPolicy | null,
  ): Promise<Signing | null> {
    const [statement] = unit.statements;
    if (!statement) return null;
    const { person, client } = visitor;
    const { approval } = packet.policy.rules;
    const standing = await access.standing(visitor, repository, approval.reviewers, ownerLists);
    const obstacle = obstacleFor(person, standing, { unit, statement }, { approval, ownerLists });
    if (obstacle) return { obstacle };
    const passkeys = await passkeysOf(store, person.id);
    if (passkeys.length === 0) return { obstacle: 'no-passkey' };
    const pinned = pinnedKeys(current ?? approval, person.login);
    // A frozen unit is decided under the current policy. Any other must first hear of it, and the webhook may be lost.
    if (unit.state !== 'needs-review' && !isDeepStrictEqual(pinned, pinnedKeys(approval, person.login))) {
      await wake(store, { id: unit.id });
      return { obstacle: 'keys-changed' };
    }
    const trusted = pinned ?? (await listSigningKeys(client, person.login));
    const credentials = passkeys.filter(({ key }) => trusted.some((one) => bareKey(one) === key)).map(({ id }) => id);
    if (credentials.length === 0) return { obstacle: 'untrusted' };
    const challenges = unit.statements.map((one) => passkeyChallenge(statementLine(one)).toString('base64url'));
    return { credentials, challenges };
  }

  async function describe(visitor: Visitor, found: PageUnit, posted: string, polls: boolean): Promise<Reviewer> {
    const { view, repository, ownerLists } = found;
    const { unit } = view;
    const { person } = visitor;
    const { approval } = view.packet.policy.rules;
    if (!repository) return { access: 'unconfirmed' };
    if (!(await access.readable(visitor, repository.id))) return { access: 'read-only' };
    const standing = await access.standing(visitor, repository, approval.reviewers, ownerLists);
    if (!standing.role) return { access: 'read-only' };

    const verdict = await verdictOn(visitor, repository, unit, posted);
    const current = needsSignature(view)
      ? await access
          .approval(repository, polls)
          .catch((err) => log.warn({ err }, 'a page goes without the current policy') ?? null)
      : null;
    const signing = needsSignature(view) ? await signingOf(visitor, repository, view, ownerLists, current) : null;
    const beneath: CoveredStanding[] = [];
    for (const { unit: id, landed, view: lower } of signing ? (view.beneath ?? []) : []) {
      if (landed || !lower) continue;
      const owners = (await loadObservation(store, id))?.ownerLists ?? [];
      const its = needsSignature(lower) && (await signingOf(visitor, repository, lower, owners, current));
      if (its) beneath.push({ unit: id, obstacle: 'obstacle' in its ? its.obstacle : null });
    }
    return { access: 'write', person, verdict, signing, beneath };
  }

  return {
    async mayRead(visitor, id) {
      const row = await findUnit(store, id);
      return row !== undefined && (await access.readable(visitor, row.repo_id)) !== null;
    },
    reviewer: (visitor, found, posted, polls) =>
      describe(visitor, found, posted, polls).catch((err) => {
        if (!(err instanceof GitHubError)) throw err;
        log.warn({ err }, 'a page goes without GitHub');
        return { access: err.status === 401 ? 'revoked' : 'unconfirmed' };
      }),
  };
}
