import { type FrozenPacket, freezePacket } from '../core/packet.ts';
import { overlaid } from '../git/eval-trees.ts';
import { importPack } from '../git/write.ts';
import { type AttemptHost, type Failure, Halt, openBench } from './bench.ts';
import { checksFailure, runChecks } from './checks.ts';
import type { RunnerSettings } from './settings.ts';
import { setupForBase, setupForChange } from './setup.ts';

/** `tree` holds the files to lay over the candidate. */
export type HiddenCheck = { tree: string | null; run: string };

/**
 * Runs a check that is in no profile on a change, or on the base if that is null, as the runner would run any check.
 * It gets no network, so that it is the same for every profile. Null if it passed.
 */
export async function hiddenCheckFailure(
  { packet }: FrozenPacket,
  settings: RunnerSettings,
  host: AttemptHost,
  { tree, run, change }: HiddenCheck & { change: { commit: string; pack: Uint8Array } | null },
): Promise<(Failure & { exitCode?: number | null | undefined }) | null> {
  const rules = { ...packet.policy.rules, checks: { hidden: run } };
  const bench = await openBench(freezePacket({ ...packet, policy: { ...packet.policy, rules } }), settings, host);
  try {
    const { gitDir } = bench.clones;
    if (change) await importPack(gitDir, change.pack);
    const commit = await overlaid(gitDir, { under: change?.commit ?? packet.base, over: tree, parent: packet.base });
    const setup = await setupForChange(bench, await setupForBase(bench), commit);
    if (setup.failure) return setup.failure;
    const checks = await runChecks(bench, { verify: ['hidden'], network: [], commit, setup });
    const failure = checksFailure(checks);
    return failure && { ...failure, cause: 'The hidden check failed.', exitCode: checks[0]?.exitCode };
  } catch (error) {
    if (error instanceof Halt) return error.ending.failure;
    throw error;
  } finally {
    await bench.close();
    await bench.folder.remove();
  }
}
