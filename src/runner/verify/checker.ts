import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { digestOf } from '../../formats/json.ts';
import { pathMatcher } from '../../formats/paths.ts';
import { diffEntries } from '../../git/objects.ts';
import { readable } from '../../git/raw-path.ts';
import { type Check, checkNamed } from '../../policy/schema.ts';
import { blocks, type Change, type CheckResult } from '../../unit/manifest.ts';
import { type AttemptEnding, Halt } from '../attempt/halt.ts';
import { unresolved } from '../attempt/merge.ts';
import { findCached, storeCached } from '../setup/cache.ts';
import type { Environment } from '../setup/environment.ts';
import { recipeOf, type Setup, type Setups } from '../setup/setup.ts';
import { repairPrompt } from '../turn/prompt.ts';
import { type CheckRun, type CheckSubject, checksFailure, runCheck, skippedCheck, unfinishedCheck } from './checks.ts';
import { setupObstacle } from './setup-obstacle.ts';

export type Checker = ReturnType<typeof openChecker>;

/** The names of checks, and the commit at which the change that their `when` goes by begins. With none, all apply. */
type Selection = { verify: string[]; since?: string | undefined };

/** Runs checks on any commit. It remembers each check's last run, and how it does on the base. */
export function openChecker(environment: Environment, setups: Setups) {
  const { resources, packet, base } = environment;
  const { rules } = packet.policy;
  const lastRuns = new Map<string, { commit: string; run: CheckRun }>();
  const baseRuns = new Map<string, CheckRun>();

  /** Those that do not apply to the change that ends in `tree`. A merge touches what it brings in, and each conflict. */
  async function skipped({ verify, since }: Selection, tree: string): Promise<CheckResult[]> {
    const conditional = verify.map((name) => checkNamed(rules, name)).filter(({ when }) => when);
    if (since === undefined || conditional.length === 0) return [];
    const changed = (await diffEntries(base.gitDir, since, tree)).map(({ after }) => after);
    const touched = [...changed, ...(base.merging?.conflicts ?? [])].map(({ path }) => readable(path));
    return conditional.filter(({ when = [] }) => !touched.some(pathMatcher(when))).map(skippedCheck);
  }

  return {
    rules,
    base,
    /** Where the unit's own change begins. For a merge that is the pull request's head, and `base` is git's merge. */
    head: packet.adopts ? base.commit : packet.base,
    skipped,
    setups,
    lastRun: (name: string) => lastRuns.get(name),
    runOne: (check: Check, subject: CheckSubject) => runCheck(environment, check, subject),

    /** Advisory checks come last, so that they cannot use up the time of those that decide. */
    async run({ verify, since, ...subject }: CheckSubject & Selection): Promise<CheckResult[]> {
      const checks = verify.map((name) => checkNamed(rules, name));
      const left = await skipped({ verify, since }, subject.commit);
      const results: CheckResult[] = [];
      for (const check of checks.toSorted((a, b) => Number(b.required) - Number(a.required))) {
        const skip = left.find(({ name }) => name === check.name);
        if (skip) {
          results[checks.indexOf(check)] = skip;
          continue;
        }
        resources.log.progress('checks', check.name);
        try {
          const run = await runCheck(environment, check, subject);
          lastRuns.set(check.name, { commit: subject.commit, run });
          results[checks.indexOf(check)] = run.result;
        } catch (error) {
          if (check.required || !(error instanceof Halt) || resources.host.signal.aborted) throw error;
          results[checks.indexOf(check)] = unfinishedCheck(check, error.ending.failure);
        }
      }
      return results;
    },

    /** How a check does without the change. */
    async runOnBase(check: Check, setup: Setup, signal?: AbortSignal): Promise<CheckRun> {
      const ran = baseRuns.get(check.name) ?? (await cachedOrRun(environment, check, setup, signal));
      baseRuns.set(check.name, ran);
      return ran;
    },
  };
}

/** Raise it when `CheckRun` changes, so that no older run is found. */
const runLayout = 2;

/** A run on the base that has a report is cached for other attempts. */
async function cachedOrRun(
  environment: Environment,
  check: Check,
  setup: Setup,
  signal?: AbortSignal,
): Promise<CheckRun> {
  const { resources, packet, base } = environment;
  const { settings, folder, log } = resources;
  const { network } = packet.policy.rules.profile;
  const key =
    check.report &&
    settings.sandbox.isolated &&
    digestOf({ ...(await recipeOf(environment)), commits: [base.commit, base.mergeBase], check, network, runLayout });
  const cached = key && (await findCached(settings, folder, key));
  if (cached) return JSON.parse(await readFile(join(cached, 'run.json'), 'utf8'));

  log.progress('checks', `${check.name}, without the change`);
  const ran = await runCheck(environment, check, { network, commit: base.commit, setup, signal });
  // A run that was cut off, ran no test or could not be watched may have had a cause that passes.
  if (key && ran.result.exitCode !== null && ran.result.tests && Array.isArray(ran.reads)) {
    const dir = folder.next('tests');
    await mkdir(dir);
    await writeFile(join(dir, 'run.json'), JSON.stringify(ran));
    await storeCached(settings, folder, key, dir, { kind: 'tests', name: packet.repository.name });
  }
  return ran;
}

/** What the checks say of a change. */
export type Verdict = {
  ending: AttemptEnding;
  checks: CheckResult[];
  /** The setup that the checks saw. */
  setup(): Promise<Setup>;
  /** Replaces the usual account of what failed. */
  objections?: string;
  /** The agent lacks the means to mend what failed. */
  isFinal?: boolean;
  /** Ended the attempt after the checks had run, so that their results are still shown. */
  halt?: Halt;
  /** The critics read the change again, even if they have read its tree. */
  isNewToCritics?: boolean;
};

/** Returns the function that verifies a change in clean sandboxes. */
export function verifier({ rules, base, head, setups, run, runOnBase }: Checker, onBase: Setup) {
  const failed = new Map<string, Verdict>();

  async function verify(commit: string): Promise<Verdict> {
    const left = await unresolved(base.gitDir, base.merging, commit);
    if (left) {
      const objections = repairPrompt({ failure: left });
      return { ending: { outcome: 'verify-failed', failure: left }, setup: async () => onBase, checks: [], objections };
    }
    const setup = await setups.onChange(onBase, commit);
    const obstacle = await setupObstacle(rules, base, onBase, setup);
    if (obstacle)
      return { ...obstacle, setup: async () => setup, checks: [], objections: repairPrompt(obstacle.ending) };
    const checks = await run({ ...rules.profile, since: head, commit, setup });
    const failure = checksFailure(checks);
    const ending: AttemptEnding = { outcome: failure ? 'verify-failed' : 'verified', failure };
    const verdict = { ending, setup: async () => setup, checks };
    try {
      for (const check of onBase.failure || base.merging ? [] : checks.filter(blocks))
        check.failsOnBase = !(await runOnBase(checkNamed(rules, check.name), onBase)).result.passed;
      return verdict;
    } catch (error) {
      if (error instanceof Halt) return { ...verdict, halt: error };
      throw error;
    }
  }

  return async ({ commit, tree }: Change): Promise<Verdict> => {
    // A tree that failed is not checked again, so that a flaky check cannot let it through.
    const verdict = failed.get(tree) ?? (await verify(commit));
    if (verdict.ending.failure) failed.set(tree, verdict);
    return verdict;
  };
}
