import { z } from 'zod';
import { Count, canonicalJson, Digest, ObjectId, parseStrictJson, sha256 } from '../formats/json.ts';
import { limits } from '../formats/limits.ts';
import { headBytes, plural } from '../formats/text.ts';
import { Rules } from '../policy/rules.ts';
import { Attachments } from './attachments.ts';
import { Context, EarlierReview } from './context.ts';
import { Artifact, CheckResult, type Manifest, Question } from './manifest.ts';
import { ThreadReply } from './thread-replies.ts';

export const UnitId = z.string().regex(/^[a-z0-9]{10}$/);

/** A GitHub account. In a local run the id is 0 and the login is git's user name. */
export const Person = z.strictObject({ login: z.string(), id: Count });
export type Person = z.infer<typeof Person>;

export const GitIdentity = z.strictObject({ name: z.string(), email: z.string() });
export type GitIdentity = z.infer<typeof GitIdentity>;

/** A person's words about a unit, and what the agent had asked if they are an answer. */
const Exchange = z.strictObject({ question: Question.optional(), feedback: z.string() });
export type Exchange = z.infer<typeof Exchange>;

/** The candidate of a unit that another is built on. */
export const Covered = z.strictObject({
  unit: UnitId,
  commit: ObjectId,
  parents: z.array(ObjectId).min(1).max(2),
  tree: ObjectId,
  packet: Digest,
  policy: Digest,
});
export type Covered = z.infer<typeof Covered>;

/** The candidates beneath a unit of a stack, lowest first. The last is its base. */
export const Beneath = z.array(Covered).min(1);

/** The unsigned agent commits of a head, oldest first, with the units that each names. `later` counts those for which one statement has no room. */
export const Adoption = z.strictObject({
  commits: z
    .array(
      z.strictObject({
        commit: ObjectId,
        tree: ObjectId,
        units: z.array(z.string()),
        subject: z.string(),
        isMerge: z.boolean(),
      }),
    )
    .min(1),
  later: Count,
});
export type Adoption = z.infer<typeof Adoption>;

/** A unit's frozen brief. A runner needs only this and the git objects that it names. */
export const Packet = z.strictObject({
  version: z.literal(1),
  unit: UnitId,
  /** Also the candidate's date, so that the same tree and message give the same commit. */
  frozenAt: z.iso.datetime(),
  /** What follows the profile's name, which programs take as their argument. People and agents read `sentenceOf`. */
  task: z.string(),
  /** The words before the task, if they begin its sentence: "fix" in `/agent fix the build`. */
  lead: z.string().optional(),
  requester: Person,
  /** Credited in the candidate's message. */
  credit: GitIdentity,
  /** The candidate's author and committer. */
  committer: GitIdentity,
  /** The id is 0 in a local run. */
  repository: z.strictObject({ id: Count, name: z.string() }),
  pullRequest: z.strictObject({ number: Count, fork: z.boolean() }).nullable(),
  /** `template` is the repository's for pull requests, or empty. */
  issue: z.strictObject({ number: Count, title: z.string(), template: z.string() }).optional(),
  base: ObjectId,
  beneath: Beneath.optional(),
  /** What the agent is told of those. A merge has no diff, and nor has a profile that may not read every file. */
  changesBeneath: z
    .array(z.strictObject({ unit: UnitId, commit: ObjectId, task: z.string(), diff: z.string(), isCut: z.boolean() }))
    .optional(),
  mergeBase: ObjectId,
  /** Asks for `other`, the tip of the branch `from`, to be merged into the base, which is on `onto`. */
  merge: z.strictObject({ other: ObjectId, from: z.string(), onto: z.string() }).optional(),
  /** Asks only for the checks, on the base as it is. */
  adopts: Adoption.optional(),
  earlierReview: EarlierReview.optional(),
  /** `commit` is the default branch's, which also supplies instruction files, skills and MCP servers. */
  policy: z.strictObject({ digest: Digest, commit: ObjectId, rules: Rules }),
  /** The tip of a protected base branch that `branches` names, which supplies instruction files and skills instead. */
  instructionsFrom: ObjectId.optional(),
  /** The policy's `image`, by the digest that it had at the freezing. */
  image: z.string().optional(),
  context: Context.nullable(),
  /** What is attached to the task, the feedback and the context. The files are artifacts of the unit. */
  attachments: Attachments.optional(),
  /** Nobody can be asked: the agent decides for itself, and no plan waits for an answer. */
  unattended: z.literal(true).optional(),
  /** In a successor: the packet it follows, and the change (`base` to `commit`) that it starts from, which may be empty. */
  previous: z
    .strictObject({
      packet: Digest,
      reason: z.enum(['refresh', 'revise']),
      base: ObjectId,
      commit: ObjectId,
      /** The second parent of a merge, if this packet merges another commit. */
      other: ObjectId.optional(),
      /** The commit of the version before, with which the result is compared. */
      shown: ObjectId.optional(),
      feedback: z.string(),
      /** What the feedback answers. */
      question: Question.optional(),
      /** The feedback stopped the agent at work. */
      interrupted: z.literal(true).optional(),
      /** The unit's earlier feedback, oldest first and without the above, for an agent that cannot resume. */
      exchanges: z.array(Exchange).optional(),
      /** After a question or a correction: the plan so far, and what is used of `budget.minutes` and `budget.repairs`. */
      plan: z.string().optional(),
      used: z.strictObject({ durationMs: Count, repairs: Count }).optional(),
      /** The agent's earlier conversation and last message. */
      conversation: z.string(),
      session: Artifact.nullable(),
      lastMessage: z.string(),
      /** Its replies to review threads, none of which is posted yet. */
      replies: z.array(ThreadReply).optional(),
      /** For a revision, the checks that the earlier try failed. */
      failedChecks: z.array(CheckResult).optional(),
      /** For a refresh, which has no context: the CI jobs that the agent was told were failing. */
      failingJobs: z.array(z.string()).optional(),
    })
    .nullable(),
});
export type Packet = z.infer<typeof Packet>;

/** The task as the requester put it. */
export const sentenceOf = ({ lead, task }: Pick<Packet, 'lead' | 'task'>): string => (lead ? `${lead} ${task}` : task);

/** The jobs of the repository's CI that were failing when the agent last worked. */
export const failingJobsOf = ({ context, previous }: Packet): string[] => [
  ...new Set(context?.failingChecks.map(({ name }) => name) ?? previous?.failingJobs),
];

export const hasEarlierChange = ({ previous }: Packet): boolean =>
  previous !== null && previous.commit !== previous.base;

/** A refresh makes the same version again, so its account stands. After feedback, only new words count. */
export const standingAccount = ({ previous }: Packet): string =>
  previous?.reason === 'refresh' ? previous.lastMessage : '';

/** The agent's account of this round. In stored manifests, a round in which no agent ran may repeat the one before. */
export function agentAccount(packet: Packet, { lastMessage, transcript }: Manifest): string {
  const isRepeated = !transcript && lastMessage === packet.previous?.lastMessage;
  return (isRepeated ? '' : lastMessage) || standingAccount(packet);
}

/** All feedback that an agent is to follow, oldest first. */
export function exchangesOf({ previous }: Packet): Exchange[] {
  if (previous?.reason !== 'revise') return [];
  const { exchanges = [], question, feedback } = previous;
  return [...exchanges, { ...(question && { question }), feedback }];
}

/** An answer or a correction continues the work of `manifest`, with its plan and on what is left of its budget. */
export function carriedOver({ previous }: Packet, { outcome, plan, durationMs, repairs }: Manifest) {
  if (outcome !== 'asked' && outcome !== 'interrupted') return {};
  const before = previous?.used ?? { durationMs: 0, repairs: 0 };
  return {
    ...(plan && { plan }),
    used: { durationMs: before.durationMs + durationMs, repairs: before.repairs + repairs },
  };
}

/** The commit whose instruction files, skills and agent configuration the agent gets. */
export const instructionsCommit = ({ instructionsFrom, policy }: Packet): string => instructionsFrom ?? policy.commit;

export const instructionsBranch = ({ instructionsFrom }: Packet): string =>
  instructionsFrom ? 'base branch' : 'default branch';

export type FrozenPacket = { packet: Packet; json: string; digest: string };

/** The same cause always gives the same id. */
export function unitId(repositoryId: number, triggerKind: string, triggerId: string | number): string {
  const hash = BigInt(`0x${sha256(`${repositoryId}/${triggerKind}/${triggerId}`)}`);
  // A digit first, so that no English word after a verb is taken for a unit.
  return `${hash % 10n}${((hash / 10n) % 36n ** 9n).toString(36).padStart(9, '0')}`;
}

/** Trims the context, oldest first, until the packet fits its limit. */
export function freezePacket(draft: Packet): FrozenPacket {
  let packet = Packet.parse(draft);
  const excess = () => sizeOf(packet) - limits.packetBytes;
  if (packet.context && excess() > 0) packet = { ...packet, context: trim(packet.context, excess()) };
  if (excess() > 0) throw new PacketTooLarge();
  return openPacket(canonicalJson(packet));
}

export const openPacket = (json: string): FrozenPacket => ({
  packet: Packet.parse(parseStrictJson(json)),
  json,
  digest: sha256(json),
});

export class PacketTooLarge extends Error {
  override message = 'The task and its profile are larger than the 1 MiB that a packet may hold.';
}

const sizeOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

function trim(context: Context, excess: number): Context {
  const roomForNotes = 512;
  let over = excess + roomForNotes;
  const omitted = [...context.omitted];
  const dropOldest = <Item>(items: Item[], noun: string): Item[] => {
    let dropped = 0;
    while (over > 0 && dropped < items.length) over -= sizeOf(items[dropped++]);
    if (dropped > 0) omitted.push(`The oldest ${plural(dropped, noun)} did not fit.`);
    return items.slice(dropped);
  };
  const linked = [...(context.linked ?? [])];
  while (over > 0 && linked.length > 0) over -= sizeOf(linked.pop());
  const unlinked = (context.linked?.length ?? 0) - linked.length;
  if (unlinked > 0) omitted.push(`${plural(unlinked, 'linked issue')} did not fit.`);
  const discussion = dropOldest(context.discussion, 'comment');
  let { diff } = context;
  if (over > 0 && diff !== '') omitted.push('The end of the diff did not fit.');
  while (over > 0 && diff !== '') {
    // `over` counts bytes of JSON, of which an escaped character takes several.
    const before = sizeOf(diff);
    diff = headBytes(diff, Math.floor(Buffer.byteLength(diff) * (1 - over / before)));
    over -= before - sizeOf(diff);
  }
  const threads = dropOldest(context.threads, 'review thread');
  const failingChecks = dropOldest(context.failingChecks, 'failing check');
  const focus = context.focus && {
    ...context.focus,
    remarks: dropOldest(context.focus.remarks, 'reply in the thread'),
  };
  return { ...context, ...(context.linked && { linked }), discussion, diff, threads, failingChecks, focus, omitted };
}
