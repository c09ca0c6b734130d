import { describeAdoption } from '../../git/adopted.ts';
import { changesFiles } from '../../policy/schema.ts';
import type { Manifest } from '../../unit/manifest.ts';
import { type FrozenPacket, hasEarlierChange, standingAccount } from '../../unit/packet.ts';
import { concernsFailure, gatherEvidence } from '../evidence/gather.ts';
import { comparePictures } from '../evidence/pictures.ts';
import { type Checkpoint, loadCheckpoint, savePause } from '../governed/checkpoint.ts';
import { openWorkspace } from '../governed/workspace.ts';
import type { RunnerSettings } from '../settings.ts';
import { environmentFor } from '../setup/environment.ts';
import type { Setup } from '../setup/setup.ts';
import { openSetups } from '../setup/setup.ts';
import { requireAgents } from '../turn/conversation.ts';
import { repairPrompt, rewrittenPrompt } from '../turn/prompt.ts';
import { changeOfTree, enforceScope } from '../verify/change.ts';
import { openChecker, verifier } from '../verify/checker.ts';
import { findRewritten, mendable, withRewritten } from '../verify/rewritten.ts';
import { baseOf, startingTree } from './base.ts';
import { foreseeBase, foreseeEvidence } from './foresee.ts';
import type { AttemptEnding } from './halt.ts';
import type { AttemptHost, Paused } from './host.ts';
import { correctedEnding, endingOf, manifestOf, type Reached, unjudged } from './manifest.ts';
import { enforceConflictScope } from './merge.ts';
import { criticise, isDisputed, openReporter, type Stage } from './read-only.ts';
import { type Opened, openResources } from './resources.ts';
import { cutShort, openWorker, type Stop, type Worker } from './work.ts';

/** Packet in, manifest out, unless a governed agent pauses. A fault of the unit is an outcome; one of the host throws. */
export async function runAttempt(
  frozen: FrozenPacket,
  settings: RunnerSettings,
  host: AttemptHost,
): Promise<Manifest | Paused> {
  const restored = await loadCheckpoint(host);
  const opened = await openResources(frozen.packet, settings, host, restored?.carried);
  // Any stage may halt, so each result is recorded as it comes. Only this file does that.
  const reached: Reached = { judged: unjudged(null) };
  try {
    const stop = await runStages(frozen, opened, restored, reached).catch((error) =>
      endingOf(error, opened.resources, reached),
    );
    reached.isUnsafe = stop.outcome === 'unsafe-change';
    const ending = await correctedEnding(stop, opened.resources, reached);

    // However the agent stopped, its conversation goes into the store beside its tree, and any runner can go on.
    const goesOn = reached.judged.change || ['asked', 'interrupted', 'paused'].includes(ending.outcome);
    const kept = goesOn && !host.signal.aborted && !reached.isUnsafe ? await reached.conversation?.keep() : undefined;
    if (ending.outcome !== 'paused' || host.signal.aborted)
      return await manifestOf(frozen, opened, restored, ending, { ...reached, kept });
    await savePause(host, kept, await opened.agents.packTranscript(), opened.tally.used());
    return ending;
  } finally {
    await opened.close();
    // Only a cancel waits for the removal. A folder that stays counts as abandoned, and is removed later.
    const removed = opened.resources.folder.remove({ atLeisure: !host.signal.aborted }).catch(() => {});
    if (host.signal.aborted) await removed;
  }
}

const noChange: AttemptEnding = { outcome: 'no-change', failure: null };

async function runStages(
  { packet, json }: FrozenPacket,
  opened: Opened,
  restored: Checkpoint | null,
  reached: Reached,
) {
  const { resources, agents, tally } = opened;
  // `patiently` repeats a step until a shortage of this machine, such as a full disk, is over.
  const { host, patiently } = resources;
  const { profile } = packet.policy.rules;

  // Base. A clean merge, a refresh and an adoption are checked as they are, with no agent.
  const base = await baseOf(resources, packet);
  reached.base = base;
  const isCleanMerge = base.merging?.conflicts.length === 0;
  const adopted = packet.adopts?.commits.map(({ commit }) => commit);
  const needsAgent = !adopted && (packet.previous ? packet.previous.reason !== 'refresh' : !isCleanMerge);
  if (needsAgent) {
    enforceConflictScope(base.merging, profile);
    requireAgents(resources.settings.agents, packet.policy.rules);
  }
  const isReadOnly = needsAgent && !changesFiles(profile);
  const tree = isReadOnly ? null : await startingTree(packet, base);
  const isGoverned = tree && needsAgent && profile.tools === 'governed';
  const governed = isGoverned && (await openWorkspace(host, base.gitDir, { tree, profile, restored, tally }));

  // The change that is there already is committed first, so that an attempt that stops early does not lose it.
  if (adopted) reached.judged = unjudged(await describeAdoption(base.gitDir, packet.base, adopted, host.save));
  else if (tree && (hasEarlierChange(packet) || restored || !needsAgent)) {
    const commit = (files: string) => changeOfTree(host, packet, base, files, standingAccount(packet));
    reached.judged = unjudged(await (governed ? patiently(() => commit(governed.files().tree)) : commit(tree)));
  }
  reached.hasTree = true;
  if (!needsAgent && !adopted) enforceScope(profile, reached.judged.change);
  if (!needsAgent && !reached.judged.change) return noChange;

  // Environment.
  const environment = await environmentFor(resources, packet, base);
  reached.toolchain = environment.toolchain?.packages;
  reached.setups = openSetups(environment);
  const checker = openChecker(environment, reached.setups);
  const stage = { environment, checker, agents, tally, packetJson: json };

  // A review or an answer is one turn that may not edit, and its checks.
  if (!tree) {
    const reporter = await openReporter(stage);
    reached.conversation = reporter.conversation;
    const { ending, checks, ...report } = await reporter.report();
    reached.judged.checks = checks;
    reached.report = report;
    return ending;
  }
  if (!needsAgent) return workAndRepair(stage, { verify: verifier(checker, await checker.setups.onBase()) }, reached);

  const worker = governed
    ? await (await import('../governed/work.ts')).governedWorker(stage, governed, restored)
    : await openWorker(stage, tree);
  reached.conversation = worker.agent?.conversation;
  return workAndRepair(stage, worker, reached).finally(worker.close);
}

/** The change goes back to the agent while the checks or the critics object and repairs are left. */
async function workAndRepair(stage: Stage, { agent, verify }: Worker, reached: Reached): Promise<Stop> {
  const { environment, checker, tally } = stage;
  const { resources } = environment;
  const { profile } = checker.rules;

  // The base's runs go on beside the agent. A governed agent's setup waits for its first check, and so do they.
  if (agent && profile.tools !== 'governed') await foreseeBase(checker);

  // Plan.
  const waiting = await agent?.plan?.();
  if (waiting) return waiting;

  for (let objections: string | undefined; ; tally.countRepair()) {
    if (agent) {
      // Turn.
      const stop = await agent.turn(objections).catch((error) => cutShort(resources.host, error));

      // Change. Unfinished work is kept too. What is known of a tree stands while the agent leaves it alone.
      const { change, tampered, leftOut, checks } = await agent.change();
      const known = change && change.tree === reached.judged.change?.tree ? reached.judged : unjudged(null);
      reached.judged = { ...known, change, checks: checks ?? known.checks };
      reached.leftOut = leftOut;
      if (stop) return stop;
      enforceScope(profile, change, tampered);
      agent.conversation.requireSkills('work');
    }
    const { judged } = reached;
    const { change } = judged;
    if (!change) return noChange;

    // Checks, and beside them the runs that evidence is known to need.
    const foresee = (setup: Setup) => foreseeEvidence(checker, change, setup);
    let { ending, checks, setup, ...verdict } = await resources.patiently(() => verify(change, foresee));
    judged.checks = checks;
    if (verdict.halt) throw verdict.halt;

    // A check that rewrote tracked files passed on something else than the commit. What stays so is a concern.
    const mayRepair = agent && !verdict.isFinal && tally.hasRepairsLeft();
    const find = async () => findRewritten(resources, checker, { commit: change.commit, checks, setup: await setup() });
    const rewritten = ending.failure ? [] : await resources.patiently(find);
    const toMend = mayRepair ? mendable(rewritten, profile) : [];
    if (toMend.length > 0) {
      objections = rewrittenPrompt(toMend);
      continue;
    }

    // Evidence. Under `proof: require`, a concern fails a change as a check would.
    const evidence = () =>
      resources.patiently(async () => gatherEvidence(resources, checker, { change, checks, setup: await setup() }));
    if (verdict.isNewToCritics) judged.critics = [];
    if (!ending.failure && profile.proof === 'require') {
      judged.evidence = withRewritten(rewritten, judged.evidence ?? (await evidence()));
      ending = concernsFailure(judged.evidence) ?? ending;
    }

    // Critics.
    if (agent && !ending.failure && judged.critics.length === 0 && profile.critics.length > 0)
      judged.critics = await criticise(
        stage,
        change.commit,
        await resources.patiently(setup),
        agent.conversation.plan(),
      );

    // End, or repair. Under `proof: report`, evidence comes last, so that it takes no time from anything that decides.
    if (!mayRepair || !(ending.failure || isDisputed(judged.critics))) {
      if (!ending.failure && (profile.proof ?? 'report') === 'report') judged.evidence = await evidence();
      if (rewritten.length > 0) judged.evidence = withRewritten(rewritten, judged.evidence);
      const compare = () => comparePictures(resources, checker, { commit: change.commit, checks, setup });
      Object.assign(judged, await resources.patiently(compare));
      return ending;
    }
    objections = verdict.objections ?? repairPrompt({ ...judged, concerns: judged.evidence?.concerns });
  }
}
