import { KiB } from '../formats/limits.ts';
import { replies } from '../messages/replies/replies.ts';
import { policyDigest, type Rules } from '../policy/rules.ts';
import { changesFiles } from '../policy/schema.ts';
import type { Refusal } from '../services/policy.ts';
import type { Repository } from '../services/repository.ts';
import type { Services } from '../services/services.ts';
import { saveArtifact } from '../store/artifacts.ts';
import { saveSearchText } from '../store/pages/search.ts';
import type { Database } from '../store/store.ts';
import { targetOf } from '../targets/table.ts';
import type { CauseRef } from '../unit/cause.ts';
import type { Terms } from '../unit/events.ts';
import {
  type Covered,
  type FrozenPacket,
  freezePacket,
  type Packet,
  PacketTooLarge,
  type Person,
} from '../unit/packet.ts';
import type { TargetState, Where } from '../unit/target.ts';
import { targetRules } from '../unit/target-rules.ts';
import { gatherAttachments } from './attachments.ts';
import { describeBeneath, topOf, withholdsDiffs } from './beneath.ts';
import { earlierReviewOf } from './earlier-review.ts';
import { pinnedImage } from './image.ts';
import { withMemory } from './memory.ts';

const diffBytes = 400 * KiB;

type Brief = Pick<Packet, 'unit' | 'task' | 'lead' | 'requester' | 'previous' | 'unattended' | 'adopts'> &
  Where & {
    /** The commit to merge into the head. */
    other?: string | undefined;
    target: TargetState;
    /** The candidates to build on. */
    beneath?: Covered[];
    policyCommit: string;
    rules: Rules;
    /** The command whose surroundings the agent is told of, and their time. Null when no agent will run. */
    occasion: { cause: CauseRef; at: string } | null;
  };

type Frozen = { terms: Terms; save(db: Database): Promise<void> };

export function creditFor({ login, id }: Person, repository: Pick<Repository, 'url'>) {
  // Every site under ghe.com shares one domain for these addresses.
  const site = new URL(repository.url).hostname.replace(/^.*\.(?=ghe\.com$)/, '');
  return { name: login, email: `${id}+${login}@users.noreply.${site}` };
}

/** Anyone who may push can write to a base branch that is not protected, so only a protected one instructs the agent. */
async function branchInstructions({ api, defaultBranch }: Repository, { branch }: Rules) {
  if (!branch?.entries.length || branch.name === defaultBranch) return { tip: null, omitted: [] };
  const tip = await api.protectedTip(branch.name);
  const withheld = `The instructions and skills are the default branch's, because ${branch.name} is not protected.`;
  return { tip, omitted: tip ? [] : [withheld] };
}

export const diffCutShort = 'The diff is cut short. `git diff $COUNTERSIGN_MERGE_BASE` shows all of it.';

/** What a packet takes from git. The diff is the pull request's own, without the candidates beneath. */
export async function readGit(
  services: Services,
  repository: Repository,
  brief: Pick<Brief, 'target' | 'beneath' | 'other' | 'policyCommit' | 'rules'> & { forAgent: boolean },
) {
  const { mirror } = repository;
  const { target, beneath = [], other, policyCommit, rules, forAgent } = brief;
  const { head } = target;
  const [base, into] = [topOf(head, beneath), other ?? target.into];
  await mirror.fetch([head, base, into, policyCommit]);
  const branchedAt = (await mirror.mergeBase(head, into)) ?? head;
  const readDiff = () =>
    withholdsDiffs(rules) ? { text: '', truncated: false } : mirror.diff(branchedAt, head, diffBytes);
  const diff = forAgent ? await readDiff() : null;
  if (beneath.length === 0) return { mergeBase: branchedAt, diff };
  return {
    // A merge beneath moves it.
    mergeBase: (await mirror.mergeBase(base, into)) ?? base,
    diff,
    beneath,
    ...(forAgent && { changesBeneath: await describeBeneath(services, repository, beneath, rules) }),
  };
}

/** Gathers what a runner needs to know, and freezes it. */
export async function freeze(services: Services, repository: Repository, brief: Brief): Promise<Frozen | Refusal> {
  const { unit, task, lead, requester, previous, number, other, target, policyCommit, rules, occasion } = brief;
  const base = topOf(target.head, brief.beneath ?? []);
  const image = await pinnedImage(services, rules, { repository, fork: target.fork });
  if ('reply' in image) return image;
  const fromGit = async () => {
    const read = await readGit(services, repository, { ...brief, forAgent: occasion !== null });
    const { mergeBase } = read;
    const reviews = targetRules(brief).hasCommits && rules.profile.phases.includes('review');
    return {
      ...read,
      earlierReview: reviews
        ? await earlierReviewOf(services, repository, { pr: number, profile: rules.name, base, mergeBase })
        : undefined,
    };
  };
  const fromPeople = async ({ cause, at }: NonNullable<Brief['occasion']>) => {
    const words = [previous?.feedback, task, ...(previous?.exchanges ?? []).map(({ feedback }) => feedback)].join(
      '\n\n',
    );
    const said = await targetOf(repository, brief).context(target, cause, at, words);
    return withMemory(services, repository, { number, headRef: target.headRef, thread: cause.thread }, said);
  };
  // One unsigned commit keeps a pull request from being merged into a branch that asks for signatures.
  const branches =
    changesFiles(rules.profile) && rules.commits !== 'verified' && !brief.adopts
      ? [...new Set([target.intoRef, ...(target.fork ? [] : [target.headRef])])]
      : [];
  const [{ diff, earlierReview, ...history }, context, instructions, ...signedOnly] = await Promise.all([
    fromGit(),
    occasion && fromPeople(occasion),
    branchInstructions(repository, rules),
    ...branches.map(repository.api.requiresSignedCommits),
  ]);
  const described = await targetOf(repository, brief).describe(target, context?.title ?? target.title);
  const cut = diff?.truncated ? [diffCutShort] : [];
  let frozen: FrozenPacket;
  let attached: Awaited<ReturnType<typeof gatherAttachments>>;
  try {
    frozen = freezePacket({
      version: 1,
      unit,
      frozenAt: new Date(services.store.now()).toISOString(),
      task,
      ...(lead && { lead }),
      requester,
      credit: creditFor(requester, repository),
      committer: creditFor(repository.bot, repository),
      repository: { id: repository.id, name: repository.name },
      ...described,
      ...(other && { merge: { other, from: target.intoRef, onto: target.headRef } }),
      ...(brief.adopts && { adopts: brief.adopts }),
      ...(earlierReview && { earlierReview }),
      base,
      ...history,
      policy: { digest: policyDigest(rules), commit: policyCommit, rules },
      ...(instructions.tip && { instructionsFrom: instructions.tip }),
      context: context &&
        diff && { ...context, diff: diff.text, omitted: [...context.omitted, ...cut, ...instructions.omitted] },
      previous,
      ...(brief.unattended && { unattended: true }),
      ...image,
    });
    // Only now is it known which texts fit.
    if (occasion) attached = await gatherAttachments(services.store.db, repository, frozen.packet);
    if (attached) frozen = freezePacket({ ...frozen.packet, attachments: attached.attachments });
  } catch (error) {
    if (error instanceof PacketTooLarge) return { reply: replies.packetTooLarge() };
    throw error;
  }
  const { quorum, signature } = rules.approval;
  return {
    terms: {
      packet: frozen.digest,
      policy: frozen.packet.policy.digest,
      base,
      ...(frozen.packet.beneath && { beneath: frozen.packet.beneath }),
      quorum,
      signed: signature === 'required',
      ...(signedOnly.includes(true) && { signedCommits: true }),
      ...(other && { other }),
      ...(brief.adopts && { adopts: brief.adopts.commits.map(({ commit }) => commit) }),
      ...targetRules(brief).terms(target),
    },
    async save(db) {
      for (const bytes of [Buffer.from(frozen.json), ...(attached?.fetched ?? [])]) await saveArtifact(db, unit, bytes);
      await saveSearchText(db, frozen.packet);
    },
  };
}
