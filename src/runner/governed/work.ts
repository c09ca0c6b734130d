import PQueue from 'p-queue';
import { commitTree } from '../../git/write.ts';
import { checkNamed } from '../../policy/schema.ts';
import type { CheckResult } from '../../unit/manifest.ts';
import { Halt } from '../attempt/halt.ts';
import type { ActionJournal } from '../attempt/host.ts';
import type { Stage } from '../attempt/read-only.ts';
import type { Stop, Worker } from '../attempt/work.ts';
import type { Setup } from '../setup/setup.ts';
import { openConversation } from '../turn/conversation.ts';
import { trustedFor } from '../turn/trusted.ts';
import { changeOfTree } from '../verify/change.ts';
import type { Verdict } from '../verify/checker.ts';
import { checksFailure, unfinishedCheck } from '../verify/checks.ts';
import { setupObstacle } from '../verify/setup-obstacle.ts';
import type { Checkpoint } from './checkpoint.ts';
import { serveTools } from './server.ts';
import { openSession, type Session, type ToolReply } from './session.ts';
import type { GovernedWorkspace } from './workspace.ts';

/** The agent of a profile with `tools: governed`. */
export async function governedWorker(
  stage: Stage,
  workspace: GovernedWorkspace,
  restored: Checkpoint | null,
): Promise<Worker> {
  const { environment } = stage;
  const { resources, packet, base } = environment;
  const { host, folder, limit } = resources;
  const { rules } = packet.policy;
  const checks = workspaceChecks(stage, workspace);
  const session = openSession(
    { rules, actions: host.actions, limit, unattended: packet.unattended },
    workspace,
    checks,
    (given): string | undefined => conversation.replies.add(given),
  );
  const socket = folder.next('tools');
  // Its reason is the `Stop` or the error of the call that ended the turn.
  const stopped = new AbortController();
  const conversation = await openConversation(stage, {
    profile: rules.profile,
    trusted: await trustedFor(environment, rules.profile),
    place: { socket, signal: stopped.signal },
    earlier: workspace.state().conversation ?? undefined,
  });

  const calls = new PQueue({ concurrency: 1 });
  const close = await serveTools(socket, (name, args) =>
    calls
      .add(async () => {
        if (stopped.signal.aborted) return undefined;
        const reply = await session.call(name, args).catch((error) => stopped.abort(error));
        return reply && 'outcome' in reply ? stopped.abort(reply) : reply;
      })
      // A call that ends the turn gets no answer, so that the model is not paid to react to one.
      .then((reply) => reply ?? new Promise<ToolReply>(() => {})),
  );

  /** The first turn has no objections. It begins by settling the action that an earlier attempt left pending. */
  async function turn(objections: string | undefined): Promise<Stop | null> {
    if (objections) session.reopen();
    const settled = objections ? undefined : await session.resume();
    if (settled && 'outcome' in settled) return settled;
    const missed = restored ? news(host.actions, workspace, settled) : undefined;
    const failure = await conversation.ask({ phase: 'work', objections: objections ?? missed });
    await calls.onIdle();
    if (stopped.signal.reason?.outcome) return stopped.signal.reason;
    stopped.signal.throwIfAborted();
    if (failure) throw new Halt(failure);
    return null;
  }

  async function change() {
    const summary = session.finished()?.summary;
    if (summary) conversation.adoptSummary(summary);
    const change = await changeOfTree(host, packet, base, workspace.files().tree, conversation.lastMessage());
    return { change, checks: change ? await checks.results() : [] };
  }

  return {
    agent: { conversation, turn, change },
    async verify(_change, meanwhile) {
      const setup = async () => (await checks.prepare()).setup;
      if (session.finished()) await meanwhile(await setup());
      return judge(session, await checks.results(), setup);
    },
    close,
  };
}

/** Runs checks on the workspace's tree. Setup waits until the first one. */
function workspaceChecks({ environment: { packet, base }, checker }: Stage, workspace: GovernedWorkspace) {
  const { rules, setups } = checker;
  let latest: { tree: string; commit: string; setup: Setup } | undefined;
  async function prepare() {
    const { tree } = workspace.files();
    if (latest?.tree === tree) return latest;
    const onBase = await setups.onBase();
    const authorship = { message: 'Work in progress', identity: packet.committer, date: packet.frozenAt };
    const commit = await commitTree(base.gitDir, { tree, parent: base.commit, ...authorship });
    latest = { tree, commit, setup: await setups.onChange(onBase, commit) };
    return latest;
  }
  const skipped = () => checker.skipped({ ...rules.profile, since: checker.head }, workspace.files().tree);
  return {
    prepare,
    skipped,
    /** The agent may run any check, as to see how things stand, but one that does not apply says nothing of the change. */
    async results(): Promise<CheckResult[]> {
      const left = await skipped();
      return [...workspace.state().checks.filter((ran) => !left.some(({ name }) => name === ran.name)), ...left];
    },
    async run(name: string): Promise<CheckResult> {
      const { commit, setup } = await prepare();
      const obstacle = await setupObstacle(rules, base, await setups.onBase(), setup);
      if (obstacle) return unfinishedCheck(checkNamed(rules, name), obstacle.ending.failure);
      const [result] = await checker.run({ ...rules.profile, verify: [name], commit, setup });
      if (!result) throw new Error(`The check ${name} gave no result.`);
      return result;
    },
  };
}

async function judge(session: Session, checks: CheckResult[], setup: Verdict['setup']): Promise<Verdict> {
  if (session.finished())
    return { ending: { outcome: 'verified', failure: null }, checks, setup, isNewToCritics: true };
  const unfinished = { cause: 'The agent stopped without a successful `finish`.', output: '' };
  const owed = await session.owedChecks();
  const objections = `You stopped without finishing. ${owed.length > 0 ? `Get ${owed.join(', ')} to pass with run_tests, then call` : 'Call'} finish, or call cancel.`;
  return {
    ending: { outcome: 'verify-failed', failure: checksFailure(checks) ?? unfinished },
    checks,
    setup,
    objections,
  };
}

/** What a resumed agent has missed. It may have lost its conversation too, so this stands on its own. */
function news(actions: ActionJournal, workspace: GovernedWorkspace, settled: ToolReply | undefined): string {
  const last = actions.ledger().proposals.at(-1);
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
