import { gunzipSync } from 'node:zlib';
import { readTranscript } from '../../agents/transcript.ts';
import { messageOf } from '../../formats/text.ts';
import { findSecrets, withoutSecrets } from '../../git/secrets.ts';
import { evidenceOf, type FoundEvidence, wholeListsOf } from '../../messages/unit/concerns.ts';
import { missingServiceRemedy } from '../../messages/unit/missing-service.ts';
import type { Note } from '../../messages/unit/notes.ts';
import type { Rules } from '../../policy/rules.ts';
import { hasNoRoom, isDiskFull, isLowOnRoom } from '../../process/disk.ts';
import { SandboxUnavailable } from '../../sandbox/request.ts';
import {
  blocks,
  type Change,
  type CheckResult,
  type Manifest,
  type Outcome,
  type Resumable,
} from '../../unit/manifest.ts';
import { type FrozenPacket, standingAccount } from '../../unit/packet.ts';
import type { ThreadReply } from '../../unit/thread-replies.ts';
import type { Checkpoint } from '../governed/checkpoint.ts';
import type { Setups } from '../setup/setup.ts';
import type { Conversation } from '../turn/conversation.ts';
import { checkOutput } from '../turn/prompt.ts';
import { sinceVersionBefore } from '../verify/since.ts';
import type { Base } from './base.ts';
import { type AttemptEnding, type Failure, Halt, interrupted, setupFailed } from './halt.ts';
import type { Opened, Resources } from './resources.ts';
import type { Stop } from './work.ts';

/** A change, and what was found out about exactly its tree. */
export type Judged = Pick<Manifest, 'change' | 'checks' | 'critics' | 'pictures'> & { evidence?: FoundEvidence };

export const unjudged = (change: Change | null): Omit<Judged, 'evidence'> => ({ change, checks: [], critics: [] });

/** The results of the stages that an attempt got to. */
export type Reached = {
  judged: Judged;
  base?: Base;
  /** `judged` holds the work of earlier attempts, so this one can stop without losing it. */
  hasTree?: boolean;
  /** The last tree was refused, perhaps for a secret that the agent's words and conversation hold too. */
  isUnsafe?: boolean;
  toolchain?: Manifest['toolchain'];
  report?: Partial<Pick<Manifest, 'review' | 'answer'>>;
  setups?: Setups;
  conversation?: Conversation | undefined;
  /** Notes on the files that the last turn wrote and the change lacks. */
  leftOut?: Note[] | undefined;
};

const cancelled: AttemptEnding = { outcome: 'cancelled', failure: { cause: 'The attempt was cancelled.', output: '' } };

/** The ending that an error stands for. A fault of the host is thrown again. */
export async function endingOf(
  error: unknown,
  { host, folder }: Resources,
  { judged, hasTree }: Reached,
): Promise<AttemptEnding> {
  if (host.signal.aborted) return cancelled;
  if (host.interrupt.aborted && hasTree && !(error instanceof Halt)) return interrupted;
  const isOfSetup = error instanceof Halt && error.ending.outcome === 'setup-failed' && !judged.change;
  if (error instanceof Halt && !isOfSetup) return error.ending;
  // Git and the unpacking of an image do not always say that the disk was full, which would pass for the unit's fault.
  const saysSo = isOfSetup && isDiskFull(JSON.stringify(error.ending)) && (await isLowOnRoom(folder.path));
  if (saysSo || (await hasNoRoom(folder.path))) throw new Error(`No space left on device. ${messageOf(error)}`);
  if (error instanceof Halt) return error.ending;
  if (error instanceof SandboxUnavailable) return setupFailed(error.message, error.remedy).ending;
  throw error;
}

/** A correction outdates whatever the attempt came to, and whatever a governed agent was about to do. */
export async function correctedEnding(stop: Stop, { host, log }: Resources, { hasTree }: Reached): Promise<Stop> {
  if (!host.interrupt.aborted || host.signal.aborted || !hasTree) return stop;
  if (stop.outcome === 'unsafe-change') log.note({ what: 'unsafeDropped', why: stop.failure?.cause ?? '' });
  const { pending } = host.actions.ledger();
  if (pending?.actor === 'agent')
    await host.actions.record({ type: 'intent-dropped', id: pending.action.id, reason: 'A correction came first.' });
  return interrupted;
}

const isOfScript = (outcome: Outcome, { profile }: Rules): boolean =>
  ['setup-failed', 'verify-failed', 'timed-out'].includes(outcome) ||
  (outcome === 'agent-failed' && profile.agent === 'command');

/** A refused connection to a database explains a failure better than any general remedy. */
function withMissingService(failure: Failure, checks: readonly CheckResult[], rules: Rules): Failure {
  const remedy = missingServiceRemedy([failure.output, ...checks.filter(blocks).map(checkOutput)].join('\n'), rules);
  return remedy ? { ...failure, remedy } : failure;
}

/** Puts the manifest together, without what an attempt that ended this way may not hand back. */
export async function manifestOf(
  { packet, digest }: FrozenPacket,
  opened: Opened,
  restored: Checkpoint | null,
  ending: Stop,
  {
    judged,
    base,
    setups,
    conversation,
    toolchain,
    report,
    leftOut = [],
    isUnsafe = false,
    kept,
  }: Reached & { kept: Resumable | undefined },
): Promise<Manifest> {
  const { resources, agents, tally } = opened;
  const { host, log } = resources;
  const { previous, policy } = packet;
  const { evidence, ...results } = judged;
  const said = conversation?.said();
  // An agent that wrote a secret has usually said it too, and perhaps in a form that no scan knows.
  const shown = (text: string | null | undefined) =>
    isUnsafe || !text ? null : resources.patiently(() => withoutSecrets(agents.redact(text)));
  const lastMessage = (await shown(said?.lastMessage ?? standingAccount(packet))) ?? '';
  const { outcome, failure, question } = host.signal.aborted || ending.outcome === 'paused' ? cancelled : ending;
  const asks = await shown(question?.text);
  const plan = question?.kind === 'plan' ? asks : await shown(conversation ? conversation.plan() : previous?.plan);
  const replies: ThreadReply[] = [];
  for (const reply of conversation?.replies.all() ?? previous?.replies ?? []) {
    const text = await shown(reply.text);
    if (text) replies.push({ ...reply, text });
  }
  const why = await shown(conversation?.replies.problem());
  if (why) log.note({ what: 'repliesDropped', why });
  [...leftOut, ...agents.notes()].forEach(log.note);
  const transcript = await resources.patiently(() => keepTranscript(opened, restored, isUnsafe));
  const earlier = restored?.conversation ?? previous;
  const session = isUnsafe ? null : ((kept ?? earlier)?.session ?? null);
  const found =
    outcome === 'asked' || outcome === 'interrupted'
      ? unjudged(judged.change)
      : { ...results, ...(evidence && { evidence: evidenceOf(evidence) }) };
  const isKept = outcome !== 'unsafe-change' && outcome !== 'cancelled';
  const since =
    base && isKept && (judged.change || outcome === 'no-change')
      ? await resources.patiently(() => sinceVersionBefore(host, packet, base, judged.change))
      : undefined;
  const setupFailure = setups?.failure();
  const wholeLists = [...(evidence ? wholeListsOf(evidence) : []), ...log.wholeLists()];
  return {
    version: 1,
    unit: packet.unit,
    packet: digest,
    policy: policy.digest,
    attempt: host.attempt,
    outcome,
    failure:
      failure && isOfScript(outcome, policy.rules) ? withMissingService(failure, judged.checks, policy.rules) : failure,
    ...(question && asks && { question: { kind: question.kind, text: asks } }),
    ...(isKept ? { ...found, session } : { ...unjudged(null), session: null }),
    ...(since && { since }),
    agent: said?.agent ?? {
      name: policy.rules.profile.agent,
      version: null,
      model: null,
      conversation: earlier?.conversation || `${packet.unit}-${host.attempt}`,
    },
    lastMessage,
    plan,
    answer: report?.answer ?? null,
    review: report?.review ?? null,
    ...(replies.length > 0 && { replies }),
    setup: setups?.status() ?? 'none',
    ...(setupFailure && { setupFailure: withMissingService(setupFailure, [], policy.rules) }),
    ...(toolchain && { toolchain }),
    ...log.entries(),
    ...(wholeLists.length > 0 && { wholeLists }),
    ...tally.used(),
    sandboxed: resources.settings.sandbox.isolated,
    transcript,
  };
}

/** A transcript's text with JSON's escapes undone, since a key spans lines. */
const wordsOf = (jsonLines: string): string =>
  readTranscript(jsonLines)
    .map(({ text, event }) => text ?? JSON.stringify(event ?? '').replace(/\\+[nrt"]/g, '\n'))
    .join('\n');

async function keepTranscript(
  { resources: { host, log }, agents }: Opened,
  restored: Checkpoint | null,
  scan: boolean,
) {
  // A cancelled attempt may have lost its right to store anything.
  if (host.signal.aborted) return null;
  const parts = [...(await Promise.all(restored?.transcripts.map(host.load) ?? [])), await agents.packTranscript()];
  const packed = Buffer.concat(parts.filter((part) => part !== null));
  if (packed.length === 0) return null;
  if (!scan || (await findSecrets('text', wordsOf(gunzipSync(packed).toString()))).length === 0)
    return host.save(packed);
  log.note({ what: 'transcriptDropped' });
  return null;
}
