import PQueue from 'p-queue';
import type { CheckResult } from '../../core/manifest.ts';
import { commitTree } from '../../git/write.ts';
import { type Bench, type Ending, Halt } from '../bench.ts';
import { checksFailure, runChecks } from '../checks.ts';
import { openConversation } from '../conversation.ts';
import { enforceScope, keepSafeTree } from '../judge.ts';
import { Paused } from '../paused.ts';
import { repairPrompt } from '../prompt.ts';
import { criticise, isDisputed } from '../read-only.ts';
import { type Setup, setupForBase, setupForChange } from '../setup.ts';
import { packTranscript } from '../transcript.ts';
import { trustedFor } from '../trusted.ts';
import { serveTools } from './server.ts';
import { openSession, type Reply, type Session } from './session.ts';
import { openWorkspace, type Workspace } from './workspace.ts';

/** The work phase of a profile with `tools: governed`. Throws `Paused`, with a checkpoint saved, to wait for a person. */
export async function governedWork(bench: Bench): Promise<Ending> {
  const { draft, rules } = bench;
  const workspace = await openWorkspace(bench);
  if (bench.packet.previous) await keepSafeTree(bench, workspace.files().tree);
  const checker = checkerFor(bench, workspace);
  const session = openSession(bench, workspace, checker.run);
  const socket = bench.folder.next('tools');
  const interruption = new AbortController();
  const conversation = await openConversation(bench, {
    profile: rules.profile,
    trusted: await trustedFor(bench, rules.profile),
    place: { socket, signal: interruption.signal },
    earlier: workspace.state().conversation ?? undefined,
  });

  const calls = new PQueue({ concurrency: 1 });
  const close = await serveTools(socket, (name, args) =>
    calls
      .add(async () => {
        if (interruption.signal.aborted) return undefined;
        return session.call(name, args).catch((error) => interruption.abort(error));
        // A call that ends the turn gets no answer, so that the model is not paid to react to one.
      })
      .then((reply) => reply ?? new Promise<Reply>(() => {})),
  );
  async function turn(objections: string | undefined): Promise<void> {
    const failure = await conversation.ask({ phase: 'work', objections });
    await calls.onIdle();
    interruption.signal.throwIfAborted();
    if (failure) throw new Halt(failure);
  }
  async function keep(): Promise<void> {
    if (session.finished()?.summary) draft.lastMessage = session.finished()?.summary ?? '';
    await keepSafeTree(bench, workspace.files().tree);
    draft.checks = draft.change ? workspace.state().checks : [];
  }

  try {
    for (let objections = news(bench, workspace, await session.resume()); ; draft.repairs++) {
      await turn(objections);
      await keep();
      enforceScope(bench);
      const ending = await judge(bench, session, checker);
      if (!('objections' in ending)) return ending;
      if (draft.repairs >= rules.profile.budget.repairs) return ending.otherwise;
      objections = ending.objections;
      session.reopen();
    }
  } catch (error) {
    if (error instanceof Paused) await pause(bench, workspace, conversation.keepSession);
    else if (error instanceof Halt && ['timed-out', 'budget-exhausted'].includes(error.ending.outcome)) await keep();
    throw error;
  } finally {
    close();
    if (draft.change && !bench.host.signal.aborted) await conversation.keepSession();
  }
}

/** Runs checks on the workspace's tree. Setup waits until the first one. */
function checkerFor(bench: Bench, workspace: Workspace) {
  const { packet, rules, clones } = bench;
  let onBase: Setup | undefined;
  let latest: { tree: string; commit: string; setup: Setup } | undefined;
  async function prepare() {
    const { tree } = workspace.files();
    if (latest?.tree === tree) return latest;
    onBase ??= await setupForBase(bench);
    const authorship = { message: 'Work in progress', identity: packet.committer, date: packet.frozenAt };
    const commit = await commitTree(clones.gitDir, { tree, parent: packet.base, ...authorship });
    latest = { tree, commit, setup: await setupForChange(bench, onBase, commit) };
    return latest;
  }
  return {
    prepare,
    async run(name: string): Promise<CheckResult> {
      const { commit, setup } = await prepare();
      const [result] = setup.failure ? [] : await runChecks(bench, { ...rules.profile, verify: [name], commit, setup });
      const output = `${setup.failure?.output}\n${setup.failure?.cause}`;
      return (
        result ?? {
          name,
          command: rules.checks[name] ?? '',
          passed: false,
          exitCode: null,
          durationMs: 0,
          output,
          failsOnBase: null,
        }
      );
    },
  };
}

type Judgement = Ending | { objections: string; otherwise: Ending };

async function judge(bench: Bench, session: Session, checker: ReturnType<typeof checkerFor>): Promise<Judgement> {
  const { draft } = bench;
  if (!draft.change) return { outcome: 'no-change', failure: null };
  if (!session.finished()) {
    const failure = checksFailure(draft.checks) ?? {
      cause: 'The agent stopped without a successful `finish`.',
      output: '',
    };
    const owed = session.owedChecks();
    const objections = `You stopped without finishing. ${owed.length > 0 ? `Get ${owed.join(', ')} to pass with run_tests, then call` : 'Call'} finish, or call cancel.`;
    return { objections, otherwise: { outcome: 'verify-failed', failure } };
  }
  const verified: Ending = { outcome: 'verified', failure: null };
  if (bench.rules.profile.critics.length === 0) return verified;
  draft.critics = await criticise(bench, draft.change.commit, (await checker.prepare()).setup);
  return isDisputed(draft.critics)
    ? { objections: repairPrompt({ critics: draft.critics }), otherwise: verified }
    : verified;
}

/** What a resumed agent has missed. It may have lost its conversation too, so this stands on its own. */
function news({ restored, host }: Bench, workspace: Workspace, settled: Reply | undefined): string | undefined {
  if (!restored) return undefined;
  const last = host.books.ledger().proposals.at(-1);
  const { files, environment } = workspace.state();
  const fate =
    settled?.text ??
    (last?.outcome === 'dropped'
      ? `It was not done. ${last.reason}`
      : `Its outcome: ${last?.outcome}. ${last?.reason}`);
  return [
    '## You were paused, and can go on now',
    last && `Your last call was ${last.kind} ${last.subject}. ${fate}`,
    files.length > 0 && `So far you have changed: ${files.map(({ path }) => path).join(', ')}.`,
    `The workspace is at version ${environment.version}.`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

async function pause(bench: Bench, workspace: Workspace, keepSession: () => Promise<void>): Promise<void> {
  const { draft, host } = bench;
  const transcript = await packTranscript(bench);
  // With no turn in this attempt, the conversation is still the one in the checkpoint.
  if (!transcript) return workspace.update({});
  await keepSession();
  await workspace.update({
    conversation: { conversation: draft.agent.conversation, session: draft.session },
    transcripts: [...workspace.state().transcripts, await host.save(transcript)],
  });
}
