import { writeScope } from '../../formats/paths.ts';
import type { FoundEvidence } from '../../messages/unit/concerns.ts';
import { checkNamed, type Profile } from '../../policy/schema.ts';
import type { CheckResult } from '../../unit/manifest.ts';
import { Halt } from '../attempt/halt.ts';
import type { Resources } from '../attempt/resources.ts';
import { NoAnswer, trialsOf } from '../evidence/trials.ts';
import { largerRewrites, type Rewrite } from '../setup/rewrites.ts';
import type { Setup } from '../setup/setup.ts';
import type { Checker } from './checker.ts';
import type { CheckRun } from './checks.ts';

/** A check that passed on something else than the commit. */
export type Rewritten = { check: string; rewrites: Rewrite[] };

/** What the required checks rewrote in a change that passed them, beyond what they rewrite without it. */
export async function findRewritten(
  { host }: Pick<Resources, 'host'>,
  checker: Checker,
  passed: { commit: string; setup: Setup; checks: CheckResult[] },
): Promise<Rewritten[]> {
  const { rules, base, head } = checker;
  const rewritesOf = (run: Promise<CheckRun>) =>
    run.then(
      ({ rewritten }) => rewritten,
      (error): Rewrite[] => {
        host.signal.throwIfAborted();
        host.interrupt.throwIfAborted();
        if (error instanceof NoAnswer || error instanceof Halt) return [];
        throw error;
      },
    );
  // A merge's base is the merge itself, and two sides that are each up to date can make a stale one.
  const without = base.merging ? [head, base.mergeBase] : [base.commit];
  const found: Rewritten[] = [];
  for (const { name } of passed.checks.filter((check) => check.passed && check.required !== false)) {
    const trials = trialsOf(checker, checkNamed(rules, name), passed);
    const onChange = await rewritesOf(trials.onCandidate());
    if (onChange.length === 0) continue;
    const usual = await Promise.all(without.map((side) => rewritesOf(trials.on(side, 'base', 'without the change'))));
    const rewrites = largerRewrites(onChange, usual.flat());
    if (rewrites.length > 0) found.push({ check: name, rewrites });
  }
  return found;
}

/** Those in the files that the agent may change. */
export function mendable(rewritten: readonly Rewritten[], { paths }: Profile): Rewritten[] {
  const mayChange = writeScope(paths);
  return rewritten
    .map(({ check, rewrites }) => ({ check, rewrites: rewrites.filter(({ path }) => mayChange(path)) }))
    .filter(({ rewrites }) => rewrites.length > 0);
}

/** `evidence`, which `proof: off` does not gather, with a concern for each check that rewrote files. */
export function withRewritten(rewritten: readonly Rewritten[], evidence?: FoundEvidence): FoundEvidence {
  const concerns = rewritten.map(
    ({ check, rewrites }) =>
      ({ kind: 'files-rewritten', what: 'rewritten', check, files: rewrites.map(({ path }) => path) }) as const,
  );
  const others = evidence?.concerns.filter(({ kind }) => kind !== 'files-rewritten') ?? [];
  return { facts: [], failsWithout: null, ...evidence, concerns: [...others, ...concerns] };
}
