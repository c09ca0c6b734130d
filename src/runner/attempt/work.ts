import { writableFolder } from '../../sandbox/owner.ts';
import type { Change, CheckResult } from '../../unit/manifest.ts';
import { instructionsCommit } from '../../unit/packet.ts';
import { type Conversation, openConversation } from '../turn/conversation.ts';
import { nobodyAnswersPrompt } from '../turn/exchanges.ts';
import { takeQuestion } from '../turn/phase-result.ts';
import { trustedFor } from '../turn/trusted.ts';
import { wasCutShort } from '../turn/verdict.ts';
import { changeOfWorkspace, type Taken } from '../verify/change.ts';
import { type Meanwhile, type Verdict, verifier } from '../verify/checker.ts';
import { type AttemptEnding, asked, Halt, interrupted } from './halt.ts';
import type { AttemptHost, Paused } from './host.ts';
import { openPlace } from './place.ts';
import { planningFor } from './planning.ts';
import { readOnlyPhase, type Stage } from './read-only.ts';

/**
 * Why an agent stopped before it was done, with work to go on from: it asks, was corrected, waits for a signature, or
 * was cut short by the time limit, a budget or its provider. A turn that fails in any other way halts.
 */
export type Stop = AttemptEnding | Paused;

/** Who makes the change, and how it is checked. */
export type Worker = {
  agent?: {
    conversation: Conversation;
    /** Runs the plan phase if one is due. Stops if the plan waits for an answer. */
    plan?(): Promise<Stop | null>;
    /** Null if the agent is done. */
    turn(objections: string | undefined): Promise<Stop | null>;
    /** The change as the last turn left it. `checks` are those that the agent had run on it. */
    change(): Promise<Taken & { checks?: CheckResult[] }>;
  };
  verify(change: Change, meanwhile: Meanwhile): Promise<Verdict>;
  close?(): void;
};

/** Throws `error` again unless it cut the turn short. A failed agent's work is not kept. */
export function cutShort({ signal, interrupt }: AttemptHost, error: unknown): Stop {
  if (interrupt.aborted && !signal.aborted) return interrupted;
  if (error instanceof Halt && wasCutShort({ ...error.ending.failure, outcome: error.ending.outcome }))
    return error.ending;
  throw error;
}

/** An agent with its own tools, in a clone that starts from `tree`. */
export async function openWorker(stage: Stage, tree: string): Promise<Worker> {
  const { environment, checker } = stage;
  const { resources, packet, base } = environment;
  const { profile } = packet.policy.rules;
  const trusted = await trustedFor(environment, profile);
  const setup = await checker.setups.onBase();
  const place = await openPlace(environment, { tree, agentConfigFrom: instructionsCommit(packet) }, setup.result);
  const setupLog = setup.failure ? `${setup.failure.output}\n${setup.failure.cause}` : undefined;
  const conversation = await openConversation(stage, { profile, trusted, place, setupLog });
  const out = await resources.patiently(() => writableFolder(resources.folder.next('out')));

  async function plan(): Promise<Stop | null> {
    const planning = planningFor(packet);
    if (planning === 'none') return null;
    const { text } = await readOnlyPhase(resources, conversation, place, 'plan');
    conversation.adoptPlan(text);
    conversation.requireSkills('plan');
    return planning === 'confirm' ? asked({ kind: 'plan', text }) : null;
  }

  /** An agent that asks with nobody to answer is told so once. After that, its tree is judged as it is. */
  async function turn(objections: string | undefined, wasTold = false): Promise<Stop | null> {
    const failure = await conversation.ask({ phase: 'work', out, objections });
    if (failure) throw new Halt(failure);
    const question = await takeQuestion(out);
    if (!question) return null;
    if (packet.unattended) {
      if (!wasTold) return turn(nobodyAnswersPrompt, true);
      resources.log.note({ what: 'askedUnattended' });
      return null;
    }
    return 'problem' in question
      ? { outcome: 'evidence-invalid', failure: { cause: question.problem, output: '' } }
      : asked(question);
  }

  const change = () =>
    resources.patiently(() => changeOfWorkspace(resources, packet, base, place.workspace, conversation.lastMessage()));
  return { agent: { conversation, plan, turn, change }, verify: verifier(checker, setup) };
}
