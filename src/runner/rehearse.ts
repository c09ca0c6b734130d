import type { CheckResult } from '../core/manifest.ts';
import type { FrozenPacket } from '../core/packet.ts';
import { type AttemptHost, type Draft, type Failure, Halt, openBench } from './bench.ts';
import { runChecks } from './checks.ts';
import type { RunnerSettings } from './settings.ts';
import { setupForBase } from './setup.ts';

export type Rehearsal = Pick<Draft, 'setup' | 'notes' | 'refusedHosts'> & {
  checks: CheckResult[];
  failure: Failure | null;
};

/** Runs setup and the profile's checks on the base, exactly as an attempt would, with no agent. */
export async function rehearse(frozen: FrozenPacket, settings: RunnerSettings, host: AttemptHost): Promise<Rehearsal> {
  const bench = await openBench(frozen, settings, host);
  const ending = (failure: Failure | null, checks: CheckResult[] = []): Rehearsal => {
    const { setup, notes, refusedHosts } = bench.draft;
    return { setup, notes, refusedHosts, checks, failure };
  };
  try {
    const setup = await setupForBase(bench);
    if (setup.failure) return ending(setup.failure);
    return ending(null, await runChecks(bench, { ...bench.rules.profile, commit: bench.packet.base, setup }));
  } catch (error) {
    if (host.signal.aborted) return ending({ cause: 'It was cancelled.', output: '' });
    if (error instanceof Halt) return ending(error.ending.failure);
    throw error;
  } finally {
    await bench.close();
    await bench.folder.remove();
  }
}
