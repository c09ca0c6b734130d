import { messageOf } from '../../formats/text.ts';
import type { Packet } from '../../unit/packet.ts';
import { addUsage, type Usage, unknownUsage } from '../../unit/spend/usage.ts';
import type { Carried } from '../governed/checkpoint.ts';
import type { RunnerSettings } from '../settings.ts';
import { agentTurns } from '../turn/turns.ts';
import type { Lane } from '../verify/queue.ts';
import { outOfTime, startClock, type TimeLimit } from './clock.ts';
import { type AttemptFolder, makeAttemptFolder } from './folder.ts';
import type { AttemptHost } from './host.ts';
import { type Log, openLog } from './log.ts';
import { type Network, openNetwork } from './network.ts';
import { type Patiently, patience } from './shortage.ts';

/** What the runner lends to one attempt. No stage's result is kept here. */
export type Resources = Readonly<{
  settings: RunnerSettings;
  host: AttemptHost;
  folder: AttemptFolder;
  network: Network;
  lane: Lane;
  limit: TimeLimit;
  patiently: Patiently;
  log: Log;
}>;

const nothingUsed: Carried = { durationMs: 0, usage: unknownUsage, turns: null, repairs: 0 };

export type Tally = ReturnType<typeof startTally>;

/** Counts what the packet's attempts use up, on top of `carried`. */
function startTally(carried: Carried, metered: () => Usage, mostRepairs: number) {
  const startedAt = performance.now();
  let { turns, repairs } = carried;
  return {
    countTurns(count: number | null): void {
      if (count !== null) turns = (turns ?? 0) + count;
    },
    countRepair: (): void => void repairs++,
    hasRepairsLeft: (): boolean => repairs < mostRepairs,
    used: (): Carried => ({
      durationMs: carried.durationMs + Math.round(performance.now() - startedAt),
      usage: addUsage(carried.usage, metered()),
      turns,
      repairs,
    }),
  };
}

/** `close` stops the clock, the runs that nobody waited for, and the proxies. The folder is the caller's to remove. */
export async function openResources(
  packet: Packet,
  settings: RunnerSettings,
  host: AttemptHost,
  carried = nothingUsed,
) {
  const { minutes, tokens, repairs } = packet.policy.rules.profile.budget;
  const before = packet.previous?.used ?? nothingUsed;
  // In a server, the step that offers the result is next, and removing a clone would take the disk from it.
  const folder = await makeAttemptFolder(settings.dataDir, settings.spares ? 500 : 0);
  const agents = agentTurns({
    boundsTokens: tokens !== undefined,
    settings: settings.agents,
    sandbox: settings.sandbox,
    attribution: { unit: packet.unit, attempt: host.attempt, generation: String(host.generation) },
    spendLedger: host.spendLedger,
    dir: folder.path,
  });
  const tally = startTally(carried, agents.usage, repairs - before.repairs);
  const log = openLog(host, () => tally.used().usage);
  const network = openNetwork(folder, settings, log.refused, log.note);
  const clock = startClock(minutes * 60_000 - carried.durationMs - before.durationMs);
  const limit = {
    minutes,
    endsAtMs: clock.endsAtMs,
    signal: AbortSignal.any([host.signal, host.interrupt, clock.signal]),
  };
  const patiently = patience({
    dir: folder.path,
    clock,
    cancel: host.signal,
    onWait: (activity) => log.progress(undefined, activity),
    outOfTime: (error) => outOfTime(limit, "a shortage on the runner's machine", messageOf(error)),
  });
  const lane = settings.runQueue.join();
  const resources: Resources = { settings, host, folder, network, lane, limit, patiently, log };
  async function close(): Promise<void> {
    clock.stop();
    await lane.leave();
    await network.close();
  }
  return { resources, agents, tally, close };
}

export type Opened = Awaited<ReturnType<typeof openResources>>;
