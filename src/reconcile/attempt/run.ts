import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isQuestion } from '../../comments/choose-profile.ts';
import { doubtMs } from '../../effects/doubts.ts';
import { retryOf } from '../../effects/retry.ts';
import { canonicalJson } from '../../formats/json.ts';
import { limits } from '../../formats/limits.ts';
import { isShortage } from '../../process/shortage.ts';
import { type AttemptNote, attributionOf } from '../../render/view.ts';
import { checkMarks, fetchChange, type LoadedUnit, loadJournal, packetOf } from '../../services/loaded-unit.ts';
import type { Mirror } from '../../services/mirror.ts';
import { type Services, spendLimits } from '../../services/services.ts';
import { loadArtifact, saveArtifact } from '../../store/artifacts.ts';
import { acquire, heartbeatMs, type Lease, release, renew } from '../../store/leases.ts';
import { spentBy, storedSpendLedger } from '../../store/spend.ts';
import { findUnit, openUnitJournal, queuedFairly, type UnitJournal, type UnitRow, wake } from '../../store/units.ts';
import { DamagedJournal } from '../../unit/chain.ts';
import type { Ending } from '../../unit/events.ts';
import { ImpossibleHistory } from '../../unit/gate/ledger.ts';
import { artifactsOf, type Manifest, picturesOf } from '../../unit/manifest.ts';
import { type FrozenPacket, instructionsCommit } from '../../unit/packet.ts';
import { dollars } from '../../unit/spend/budget.ts';
import { hasPendingFeedback, isUnasked, parentsOf } from '../../unit/state.ts';
import { watch } from '../../unit/watcher.ts';
import { actionJournalOf, type Claim } from './governed.ts';
import { persisting } from './persist.ts';
import { isForWarmRunner, noteWarmth } from './warmth.ts';

const pollMs = 250;
const activityLines = 200;

/** Runs one queued unit's next attempt to its end. False if none is waiting. `drain` hands it back to the queue. */
export async function runNextAttempt(shared: Services, drain: AbortSignal): Promise<boolean> {
  for (const row of await queuedFairly(shared.store, 16)) {
    if (shared.store.fleet && !shared.isWarm(row.repo_id) && (await isForWarmRunner(shared.store, row))) continue;
    const lease = await acquire(shared.store, row.id);
    if (!lease) continue;
    const services = { ...shared, log: shared.log.child({ unit: row.id }) };
    // If the attempt cannot even begin, the lease is left to lapse, which spaces the tries out.
    const restMs = await runLeased(services, row, lease, drain);
    if (restMs === 0) await release(shared.store, lease);
    else if (restMs !== null) await renew(shared.store, lease, undefined, restMs);
    return true;
  }
  return false;
}

export function loseAttempt(journal: UnitJournal, claim: Claim, drained: boolean): Promise<void> {
  // Pending feedback needs an attempt to end before it gets a packet of its own.
  const most = limits.attemptsPerPacket + (hasPendingFeedback(journal.state) ? 1 : 0);
  if (drained || journal.state.losses + 1 < most) {
    return journal.append({ type: 'attempt-lost', ...claim, drained });
  }
  return giveUp(journal, { cause: 'runner-lost' });
}

/** Ends the unit, unless it has a verified candidate to go back to. */
function giveUp(journal: UnitJournal, ending: Ending): Promise<void> {
  const terms = journal.state.beforeRevision?.terms;
  return journal.append(terms ? { type: 'restored', terms } : { type: 'ended', ending, trigger: null }, { wake: true });
}

/** Returns how long the unit should be left alone: null for as long as its lease lasts. */
async function runLeased(services: Services, row: UnitRow, lease: Lease, drain: AbortSignal): Promise<number | null> {
  const { store, log } = services;
  const pulse = startPulse(services, lease);
  let journal: UnitJournal | undefined;
  let claim: Claim | undefined;
  let mirror: Mirror | undefined;
  try {
    journal = await loadJournal(services, row);
    if (journal.state.state !== 'queued') return 0;
    const loaded = {
      services,
      row,
      journal,
      repository: await services.repository(row.installation, row.repo_id, row.repo),
    };
    mirror = loaded.repository.mirror;
    const frozen = await prepare(loaded);
    const next = { attempt: journal.state.attempts + 1, generation: lease.holder };
    await journal.append({ type: 'attempt-started', ...next });
    claim = next;
    pulse.started(journal);
    log.info({ attempt: claim.attempt }, 'attempt started');
    if (store.fleet) await noteWarmth(store, row.repo_id);
    await execute(loaded, frozen, claim, pulse, drain);
    return 0;
  } catch (error) {
    if (error instanceof ImpossibleHistory && !claim) return 0;
    if (error instanceof DamagedJournal) {
      await wake(store, { id: row.id });
      return null;
    }
    const fault = randomUUID().slice(0, 8);
    await journal?.reload();
    const isCurrent = claim !== undefined && journal?.state.attempt?.generation === claim.generation;
    // An attempt can learn that it is over from a refused write, before its pulse does.
    const stopped = drain.aborted || pulse.fenced.aborted || (claim !== undefined && !isCurrent);
    const passes = !retryOf(error, 0).fault || (!stopped && (await mirror?.rebuildIfDamaged()));
    log[stopped ? 'debug' : passes ? 'warn' : 'error']({ err: error, fault }, 'attempt did not finish');
    if (journal && claim && isCurrent) {
      const [lost, held] = [journal, claim];
      const isShort = isShortage(error);
      await persisting(log, drain)(() => loseAttempt(lost, held, drain.aborted || isShort));
      // The attempt itself may be what fills the disk, so its tries thin out.
      if (isShort && !drain.aborted) return Math.min(1000 * 2 ** claim.attempt, 15 * 60_000);
    } else if (journal?.state.state === 'queued' && !claim && !passes) {
      if (services.doubts.heard(`attempt:${row.id}`, `fault ${journal.state.attempts}`) < doubtMs.fault) return null;
      await giveUp(journal, { cause: 'fault', detail: fault });
    }
    return claim ? 0 : null;
  } finally {
    pulse.stop();
  }
}

/** Puts every commit that the packet names into this node's mirror. */
async function prepare(loaded: LoadedUnit): Promise<FrozenPacket> {
  const { services, repository, journal } = loaded;
  const frozen = await packetOf(services, journal.state);
  const { base, mergeBase, policy, previous, merge } = frozen.packet;
  const other = merge ? [merge.other] : [];
  // A restored backup may show a unit as queued that has since run, and been paid for.
  const rendered = journal.state.ledger.ids.size > 0;
  await Promise.all([
    repository.mirror.fetch([base, mergeBase, policy.commit, instructionsCommit(frozen.packet), ...other]),
    rendered ? checkMarks(loaded) : undefined,
  ]);
  if (previous)
    await fetchChange(loaded, [previous.base, ...(previous.other ? [previous.other] : other)], previous.commit);
  const before = journal.state.versionBefore;
  // A force-push may have taken its base away. The result then says that it could not be compared.
  if (before && before.change.commit !== previous?.commit)
    await fetchChange(loaded, parentsOf(before), before.change.commit).catch((err) =>
      services.log.warn({ err }, 'the version before could not be fetched'),
    );
  return frozen;
}

/** Renews the lease, carries progress to other nodes, and notices within a poll that the attempt must stop or has been corrected. */
function startPulse({ store, log, outage }: Services, lease: Lease) {
  const fence = new AbortController();
  const stopped = new AbortController();
  const interrupt = new AbortController();
  /** How much of the journal has been looked through for feedback. Unset until the attempt has started. */
  let readTo: number | undefined;
  const look = (journal: UnitJournal) => {
    readTo = journal.links.length;
    if (hasPendingFeedback(journal.state)) interrupt.abort();
  };
  let note: AttemptNote | undefined;
  void (async () => {
    let renewedAt = store.now();
    while (await sleep(pollMs, true, { signal: stopped.signal }).catch(() => false)) {
      try {
        if (Math.abs(store.now() - renewedAt) >= heartbeatMs) {
          if (!(await renew(store, lease, note && canonicalJson(note)))) fence.abort();
          renewedAt = store.now();
        }
        if (readTo === undefined) continue;
        const row = await findUnit(store, lease.name);
        if (row?.state !== 'running') fence.abort();
        else if (row.seq > readTo) look(await openUnitJournal(store, row));
      } catch (error) {
        outage.note();
        log.debug({ err: error }, 'heartbeat missed');
      }
    }
  })();
  return {
    fenced: fence.signal,
    interrupted: interrupt.signal,
    started: look,
    progress(progress: AttemptNote['progress']) {
      const lines = note?.activity ?? [];
      const activity =
        !progress.activity || lines.at(-1) === progress.activity
          ? lines
          : [...lines, progress.activity].slice(-activityLines);
      note = { progress, activity };
    },
    stop: () => stopped.abort(),
  };
}

async function execute(
  loaded: LoadedUnit,
  frozen: FrozenPacket,
  claim: Claim,
  pulse: ReturnType<typeof startPulse>,
  drain: AbortSignal,
): Promise<void> {
  const { services, repository, row, journal } = loaded;
  const { store, settings, log } = services;
  const signal = AbortSignal.any([pulse.fenced, drain]);
  const persist = persisting(log, signal);
  const actions = actionJournalOf(loaded, claim);
  const ledger = storedSpendLedger(
    store,
    { unit: row.id, repo_id: row.repo_id, installation: row.installation },
    spendLimits(settings, frozen.packet.policy.rules),
  );
  // After any other failure these writes may have been made, and must not be made twice.
  const whenRoom = persisting(log, signal, 1);
  const spentBefore = journal.state.losses > 0 ? (await spentBy(store, row.id)).usd : 0;
  const result = await services.runAttempt(frozen, {
    attempt: claim.attempt,
    generation: claim.attempt,
    source: repository.mirror.gitDir,
    remote: (url) => repository.remote(frozen.packet.requester.login, url),
    signal,
    interrupt: pulse.interrupted,
    spendLedger: {
      async reserve(estimate) {
        const reserved = await whenRoom(() => ledger.reserve(estimate));
        return 'settle' in reserved ? { settle: (actual) => whenRoom(() => reserved.settle(actual)) } : reserved;
      },
    },
    save: (bytes) => persist(() => saveArtifact(store.db, row.id, bytes)),
    load: ({ sha256 }) => loadArtifact(store.db, row.id, sha256),
    progress: pulse.progress,
    actions: {
      ...actions,
      record: (event) => whenRoom(() => actions.record(event)),
      recordCheckpoint: (checkpoint) => whenRoom(() => actions.recordCheckpoint(checkpoint)),
    },
  });
  if (result.outcome === 'paused') {
    return persist(() => journal.append({ type: 'attempt-paused', ...claim, preview: result.preview }, { wake: true }));
  }
  if (result.outcome === 'cancelled') signal.throwIfAborted();
  const earlier = spentBefore > 0 ? [`This unit had spent ${dollars(spentBefore)} before this attempt.`] : [];
  await persist(() => handIn(loaded, claim, { ...result, notes: [...result.notes, ...earlier] }));
}

async function handIn({ services, journal }: LoadedUnit, claim: Claim, manifest: Manifest): Promise<void> {
  const { store, log } = services;
  let digestsVerify = true;
  for (const { sha256 } of [...artifactsOf(manifest), ...picturesOf(manifest).map(({ content }) => content)]) {
    await loadArtifact(store.db, manifest.unit, sha256).catch((error) => {
      if (!(error instanceof DamagedJournal)) throw error;
      digestsVerify = false;
    });
  }
  await journal.reload();
  const from = { unit: manifest.unit, attempt: manifest.attempt, generation: claim.generation };
  const result = { from, conversation: manifest.agent.conversation, digestsVerify };
  const seen = watch(
    { current: attributionOf(journal.state), lease: null, waitsForPermission: false, result },
    store.now(),
  );
  if (seen.verdict === 'accept') {
    const { task, previous, context } = (await packetOf(services, journal.state)).packet;
    const isAnswer =
      manifest.outcome === 'no-change' && manifest.lastMessage.trim() !== '' && !previous && isQuestion(task);
    const { replies } = manifest;
    const onlyReplies =
      manifest.outcome === 'no-change' && replies && previous?.reason !== 'refresh' && !journal.state.beforeRevision;
    const explains = (isAnswer || onlyReplies) && !isUnasked(journal.state) ? { explains: true as const } : {};
    // Beside replies, only an `answer` is posted. A question that was asked in a thread has its answer in that reply.
    const answersToo = isAnswer && replies?.every(({ thread }) => thread !== context?.focus?.id);
    const kept = answersToo ? { ...manifest, answer: manifest.lastMessage } : manifest;
    await journal.append(
      { type: 'attempt-finished', ...claim, manifest: kept, keepsWork: true, ...explains },
      { wake: true },
    );
    log.info({ outcome: manifest.outcome, costUsd: manifest.usage.costUsd }, 'attempt finished');
  } else if (seen.verdict === 'reject' && seen.because === 'stale') {
    log.warn(claim, 'late result of a fenced attempt was rejected');
  } else throw new ImpossibleHistory("the attempt's result does not verify");
}
