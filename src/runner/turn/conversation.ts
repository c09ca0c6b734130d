import { agentConfigSwaps } from '../../git/agent-config.ts';
import type { Workspace } from '../../git/clones.ts';
import { modes } from '../../git/objects.ts';
import { readable } from '../../git/raw-path.ts';
import { type Rules, skillsOf } from '../../policy/rules.ts';
import type { Phase, Profile } from '../../policy/schema.ts';
import { inside, type Mount } from '../../sandbox/request.ts';
import type { Manifest, Resumable } from '../../unit/manifest.ts';
import type { Packet } from '../../unit/packet.ts';
import { Halt } from '../attempt/halt.ts';
import { outPath, type Place, sandboxAround } from '../attempt/place.ts';
import type { Tally } from '../attempt/resources.ts';
import type { Environment } from '../setup/environment.ts';
import { reachAtWork } from '../setup/packages.ts';
import { requireServers } from '../setup/servers.ts';
import { attach } from './attachments.ts';
import { type ReadOnlyPhase, resultFiles } from './phase-result.ts';
import { openingPrompt, type PromptFacts } from './prompt.ts';
import { howToReply, mayReplyIn, openReplies, repliesCorrection } from './replies.ts';
import type { Trusted } from './trusted.ts';
import { requireIntact } from './trusted.ts';
import {
  type AgentSettings,
  type AgentTurns,
  packAgentState,
  prepareAgent,
  restoreAgentState,
  skillsFailure,
  type TurnRequest,
  type TurnResult,
} from './turns.ts';

const packetPath = '/run/countersign/packet.json';

export const resultPath = (phase: ReadOnlyPhase): string => `${outPath}/${resultFiles[phase]}`;

type Speaker = {
  profile: Profile;
  trusted: Trusted;
  /** A governed agent has no place, only the socket of its tools. Their `signal` pauses it. */
  place: Place | { socket: string; signal: AbortSignal };
  /** The conversation to go on with. Default: the previous packet's. */
  earlier?: Resumable | undefined;
  /** The profile's name, if it is a critic. Only the unit's own agent speaks for the manifest. */
  critic?: string;
  setupLog?: string | undefined;
  /** For a critic: the plan that the change follows. */
  plan?: string | null | undefined;
};

export type Ask = {
  phase: Phase;
  /** The host folder that the agent sees as `$COUNTERSIGN_OUT`. */
  out?: string;
  /** What was wrong with the last turn's work. */
  objections?: string | undefined;
};

export type Conversation = Awaited<ReturnType<typeof openConversation>>;

/** What every conversation of an attempt takes place in. */
export type Venue = { environment: Environment; agents: AgentTurns; tally: Tally; packetJson: string };

/** Halts before anything is spent. A critic with no key would otherwise be found only after the work. */
export function requireAgents(settings: AgentSettings, rules: Rules): void {
  for (const profile of [rules.profile, ...Object.values(rules.critics)]) {
    const prepared = prepareAgent(settings, profile);
    if ('cause' in prepared) throw new Halt({ outcome: 'agent-failed', output: '', ...prepared });
  }
}

/** Of the files that were swapped. The others differ only because the pull request began at another commit. */
async function changedByPullRequest({ base, mergeBase }: Packet, { gitDir, swaps }: Workspace): Promise<string[]> {
  if (swaps.length === 0) return [];
  const own = new Set((await agentConfigSwaps(gitDir, base, mergeBase)).map(({ before }) => before.path));
  return swaps.flatMap(({ before }) =>
    before.mode !== modes.absent && own.has(before.path) ? readable(before.path) : [],
  );
}

/** One agent's turns in one place. Each continues the last where the agent can. */
export async function openConversation({ environment, agents, tally, packetJson }: Venue, speaker: Speaker) {
  const { profile, trusted, place, critic, setupLog } = speaker;
  const { resources, packet, base } = environment;
  const { host, folder, limit, log, patiently } = resources;
  let plan = speaker.plan ?? packet.previous?.plan ?? null;
  let said: Partial<Pick<Manifest, 'agent' | 'lastMessage'>> = {};
  const stateDir = folder.next('state');
  const turns: (TurnResult & { phase: Phase })[] = [];
  const latest = critic === undefined ? (speaker.earlier ?? packet.previous) : undefined;
  const earlier = latest?.session ? latest : undefined;
  if (earlier?.session) await restoreAgentState(stateDir, await host.load(earlier.session));
  const replaced = 'socket' in place ? [] : await patiently(() => changedByPullRequest(packet, place.workspace));
  const attached = await patiently(() => attach(resources, packet.attachments, profile));

  const replies = openReplies(packet);
  let mayCorrectReplies = profile.agent !== 'command';

  async function sandboxFor(phase: Phase, out: string | undefined, mayEdit: boolean): Promise<TurnRequest['sandbox']> {
    const packetFile: Mount = { kind: 'file', target: packetPath, content: Buffer.from(packetJson) };
    if ('socket' in place) {
      const empty = [inside.workspace, inside.home].map((target): Mount => ({ kind: 'tmpfs', target }));
      return sandboxAround(environment, { mounts: [...empty, packetFile], network: [], skipsBefore: true });
    }
    return sandboxAround(environment, {
      mounts: [...place.mounts(mayEdit ? 'write' : 'read'), ...trusted.mounts, packetFile],
      ...(phase === 'work' ? reachAtWork(environment) : { network: profile.network }),
      out: out ? { source: out, writable: true } : undefined,
    });
  }

  async function turn({ phase, out, objections }: Ask, mayEdit: boolean): Promise<TurnResult['failure']> {
    const resultFile = phase === 'work' ? '' : resultPath(phase);
    const situation: PromptFacts = {
      phase,
      profile,
      resultFile,
      plan,
      setupLog,
      critic: !!critic,
      replaced,
      merging: base.merging,
      replying: howToReply(packet, phase, profile),
      attachments: attached.prompt,
    };
    const opening = openingPrompt(packet, situation);
    const conversation = turns.at(-1)?.conversation ?? earlier?.conversation;
    // The pull request's context is in the conversation already, unless that is an earlier packet's.
    const followUp =
      objections ?? (turns.length > 0 ? openingPrompt({ ...packet, context: null }, situation) : opening);
    const sandbox = await patiently(() => sandboxFor(phase, out, mayEdit));
    const label = critic ? 'critics' : tally.used().repairs > 0 ? 'repair' : phase;
    log.progress(label, critic ?? '');
    if (turns.length === 0) await requireServers(resources, trusted.mcp ?? {}, sandbox);
    // A plain list of skills also holds in a plan phase that only the task asked for.
    const skills = trusted.skills[phase] ?? (Array.isArray(profile.skills) ? trusted.skills.work : undefined);
    const request: TurnRequest = {
      ...trusted,
      skills: skills?.folder,
      profile,
      phase,
      prompt: objections ? `${opening}\n${objections}` : opening,
      resume: conversation ? { conversation, prompt: followUp } : undefined,
      images: attached.images,
      sandbox: {
        ...sandbox,
        mounts: [...sandbox.mounts, ...attached.mounts],
        env: { ...sandbox.env, ...attached.env, COUNTERSIGN_PACKET: packetPath },
      },
      stateDir,
      signal: 'socket' in place ? AbortSignal.any([limit.signal, place.signal]) : limit.signal,
      isPaused: () => host.interrupt.aborted || ('socket' in place && place.signal.aborted),
      governedSocket: 'socket' in place ? place.socket : undefined,
      onActivity: (activity) => log.progress(label, activity),
    };
    // A turn that a shortage cut off is taken again in the same place. A first one is left to a new attempt, which starts clean.
    const isFirst = turns.length === 0 && critic === undefined;
    const take = () => agents.turn(request);
    const result = await (isFirst ? take() : patiently(take));
    turns.push({ ...result, phase });
    result.notes.forEach(log.note);
    if (critic === undefined) {
      const { version, model, conversation, lastMessage } = result;
      said = { ...said, agent: { name: profile.agent, version, model, conversation }, lastMessage };
      tally.countTurns(result.turns);
    }
    if (skills) await patiently(() => requireIntact(base.gitDir, skills));
    return result.failure;
  }

  /** A model is told once what is wrong with its replies. That turn cannot edit, so its failure spoils nothing. */
  async function ask(asked: Ask): Promise<TurnResult['failure']> {
    const { phase, out } = asked;
    const failure = await turn(asked, phase === 'work');
    if (!out || !mayReplyIn(phase)) return failure;
    await replies.takeFrom(out, phase);
    const problem = replies.problem();
    if (failure || !problem || !mayCorrectReplies) return failure;
    mayCorrectReplies = false;
    const { lastMessage } = said;
    const failed = await turn({ phase, out, objections: repliesCorrection(problem) }, false);
    said = { ...said, lastMessage: lastMessage ?? '' };
    if (!failed) await replies.takeFrom(out, phase);
    return null;
  }

  return {
    ask,
    replies,
    /** The manifest's part of the conversation, as far as it has come. */
    said: () => said,
    lastMessage: (): string => said.lastMessage ?? '',
    /** A governed agent's summary stands for its last message. */
    adoptSummary(lastMessage: string): void {
      said = { ...said, lastMessage };
    },
    plan: () => plan,
    /** Every later prompt shows the plan. */
    adoptPlan(text: string): void {
      plan = text;
    },
    isScript: profile.agent === 'command',
    /** Halts unless the skills that are due at the end of `phase` were used. Those of a plain list are due after the last. */
    requireSkills(phase: Phase): void {
      const anyPhase = Array.isArray(profile.skills);
      if (anyPhase && phase === 'plan') return;
      const failure = skillsFailure(
        skillsOf(profile, phase),
        turns.filter((one) => anyPhase || one.phase === phase),
      );
      if (failure) throw new Halt(failure);
    },
    /** Stores what the agent needs to resume. Undefined if it took no turn. */
    async keep(): Promise<Resumable | undefined> {
      if (!said.agent) return undefined;
      const packed = await packAgentState(stateDir);
      return { conversation: said.agent.conversation, session: packed && (await host.save(packed)) };
    },
  };
}
