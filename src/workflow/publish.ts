import type { Failure, Observation } from '../effects/run-effect.ts';
import type { ArgsOf, Effect } from './act.ts';
import { fetchChange, type OpenUnit, packetOf } from './open-unit.ts';
import type { PushResult } from './repository.ts';
import { NotYet } from './setback.ts';

/** A stale lease is no failure in itself: reading the ref back tells a conflict from a reply that was lost. */
export const failureOf = (result: PushResult): Failure | undefined =>
  'message' in result ? { code: result.kind, reason: result.message } : undefined;

export async function fetchCandidate(open: OpenUnit): Promise<{ commit: string; tree: string }> {
  const { candidate, terms } = open.journal.state;
  if (!candidate) throw new NotYet('The unit no longer has a candidate.');
  await fetchChange(open, terms.base, candidate.commit);
  return candidate;
}

/**
 * A pushed branch starts the repository's workflows, with its secrets, on code that nobody has approved. So unless
 * the profile asks for that, the branch's tip is an empty commit that tells them to skip.
 */
export async function branchTip(open: OpenUnit): Promise<string> {
  const { packet } = await packetOf(open.workflow, open.journal.state);
  const { commit, tree } = await fetchCandidate(open);
  if (packet.policy.rules.profile.ci) return commit;
  const message = '[skip ci] Hold CI until the commit below is approved\n';
  return open.repository.commit({ parent: commit, tree }, message, packet.committer, packet.frozenAt);
}

export const setRef = (open: OpenUnit, { purpose, ref, from, to }: ArgsOf<'set-ref'>, prepared = false): Effect => ({
  async observe(): Promise<Observation> {
    const commit = await open.repository.refAt(ref);
    if (commit === from) return { found: 'nothing' };
    return { found: commit === to ? 'receipt' : 'other', receipt: { ref, commit } };
  },
  async perform() {
    if (!prepared) await (purpose === 'branch' ? branchTip(open) : fetchCandidate(open));
    return failureOf(await open.repository.push({ ref, from, to }));
  },
});

/** A commit that no ref names cannot be looked up, so after a lost reply another is made. The first is never used. */
export function createCommit(open: OpenUnit, { tree }: ArgsOf<'create-commit'>): Effect {
  let made: string | undefined;
  return {
    observe: async () => (made ? { found: 'receipt', receipt: { commit: made } } : { found: 'nothing' }),
    async perform() {
      const copy = await open.repository.createCommit((await fetchCandidate(open)).commit);
      if (copy.tree !== tree) {
        return { code: 'other', reason: 'The commit that GitHub made differs from the one that was checked.' };
      }
      if (!copy.verified)
        return { code: 'other', reason: 'GitHub did not sign the commit, which `commits: verified` needs.' };
      made = copy.commit;
      return undefined;
    },
  };
}
