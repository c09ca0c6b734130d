import { askedOnce } from '../../formats/cache.ts';
import { pathMatcher } from '../../formats/paths.ts';
import { diffEntries } from '../../git/objects.ts';
import { readable } from '../../git/raw-path.ts';
import { type Check, checkNamed } from '../../policy/schema.ts';
import { blocks, type Change, type CheckResult } from '../../unit/manifest.ts';
import { type AttemptEnding, Halt } from '../attempt/halt.ts';
import { unresolved } from '../attempt/merge.ts';
import type { Environment } from '../setup/environment.ts';
import type { Setup, Setups } from '../setup/setup.ts';
import { repairPrompt } from '../turn/prompt.ts';
import { baseRunEntry } from './base-runs.ts';
import { type CheckRun, type CheckSubject, checksFailure, skippedCheck, unfinishedCheck } from './checks.ts';
import { type PlannedRun, runPlanner } from './runs.ts';
import { setupObstacle } from './setup-obstacle.ts';

export type Checker = ReturnType<typeof openChecker>;

/** The names of checks, and the commit at which the change that their `when` goes by begins. With none, all apply. */
type Selection = { verify: string[]; since?: string | undefined };

/** Queues the runs that will be wanted if the checks pass with `setup`. It never rejects. */
export type Meanwhile = (setup: Setup) => Promise<void>;

/** Runs checks on any commit. It remembers each check's last run, and its runs on the base and on evidence's trees. */
export function openChecker(environment: Environment, setups: Setups) {
  const { resources, packet, base } = environment;
  const { rules } = packet.policy;
  const { network } = rules.profile;
  const plan = runPlanner(environment);
  const lastRuns = new Map<string, { commit: string; run: CheckRun }>();
  const trials = new Map<string, PlannedRun>();

  /** Those that do not apply to the change that ends in `tree`. A merge touches what it brings in, and each conflict. */
  async function skipped({ verify, since }: Selection, tree: string): Promise<CheckResult[]> {
    const conditional = verify.map((name) => checkNamed(rules, name)).filter(({ when }) => when);
    if (since === undefined || conditional.length === 0) return [];
    const changed = (await diffEntries(base.gitDir, since, tree)).map(({ after }) => after);
    const touched = [...changed, ...(base.merging?.conflicts ?? [])].map(({ path }) => readable(path));
    return conditional.filter(({ when = [] }) => !touched.some(pathMatcher(when))).map(skippedCheck);
  }

  const onBase = askedOnce(async (name: string) => {
    const [check, setup] = [checkNamed(rules, name), await setups.onBase()];
    const { cached, keep } = await baseRunEntry(environment, check, setup);
    const subject = { network, commit: base.commit, setup };
    return { cached, planned: plan(check, subject, { purpose: 'base', mayFail: true, onRun: keep }) };
  });

  const dropTrials = () => {
    for (const trial of trials.values()) trial.drop();
  };

  /** Advisory checks get only the slots that are left over, until those that decide have ended. */
  async function run(selected: CheckSubject & Selection, meanwhile?: Meanwhile): Promise<CheckResult[]> {
    const { verify, since, ...subject } = selected;
    const results = await skipped({ verify, since }, subject.commit);
    if (meanwhile) {
      dropTrials();
      for (const { name } of results) (await onBase(name)).planned.drop();
    }
    const due = verify
      .filter((name) => !results.some((result) => result.name === name))
      .map((name) => checkNamed(rules, name))
      .toSorted((a, b) => Number(b.required) - Number(a.required))
      .map((check) => ({ check, planned: plan(check, subject, { purpose: 'deciding' }) }));
    for (const { check, planned } of due) (check.required ? planned.want : planned.foresee)();
    const foreseen = meanwhile?.(subject.setup);
    // Checks that need much of the time that is left get the rest of it to themselves.
    const hurry = setTimeout(resources.lane.dropUnwanted, (resources.limit.endsAtMs() - Date.now()) / 3);
    try {
      for (const { check, planned } of due) {
        try {
          const run = await planned.wait({ phase: 'checks', activity: check.name });
          lastRuns.set(check.name, { commit: subject.commit, run });
          results.push(run.result);
          if (blocks(run.result)) await foreseen?.then(dropTrials);
        } catch (error) {
          if (check.required || !(error instanceof Halt) || resources.host.signal.aborted) throw error;
          results.push(unfinishedCheck(check, error.ending.failure));
        }
      }
      return results.sort((a, b) => verify.indexOf(a.name) - verify.indexOf(b.name));
    } finally {
      clearTimeout(hurry);
      for (const { planned } of due) planned.drop();
      await foreseen;
    }
  }

  return {
    rules,
    base,
    /** Where the unit's own change begins. For a merge that is the pull request's head, and `base` is git's merge. */
    head: packet.adopts ? base.commit : packet.base,
    skipped,
    setups,
    run,
    lastRun: (name: string) => lastRuns.get(name),

    /** A check's run on a commit that evidence made, whose id depends only on its tree. */
    trial(check: Check, commit: string, setup: Setup, mayFail: boolean): PlannedRun {
      const key = `${check.name} ${commit}`;
      const trial = trials.get(key) ?? plan(check, { network, commit, setup }, { purpose: 'evidence', mayFail });
      trials.set(key, trial);
      return trial;
    },

    /** Queues a check's run on the base, or gives it at once from the cache. */
    async foreseeOnBase({ name }: Check): Promise<CheckRun | undefined> {
      const { cached, planned } = await onBase(name);
      if (!cached) planned.foresee();
      return cached;
    },

    /** How a check does without the change. */
    async runOnBase({ name }: Check, limitMs?: number): Promise<CheckRun> {
      const { cached, planned } = await onBase(name);
      return cached ?? planned.wait({ phase: 'checks', activity: `${name}, without the change`, limitMs });
    },
  };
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

  async function verify(commit: string, meanwhile: Meanwhile): Promise<Verdict> {
    const left = await unresolved(base.gitDir, base.merging, commit);
    if (left) {
      const objections = repairPrompt({ failure: left });
      return { ending: { outcome: 'verify-failed', failure: left }, setup: async () => onBase, checks: [], objections };
    }
    const setup = await setups.onChange(onBase, commit);
    const obstacle = await setupObstacle(rules, base, onBase, setup);
    if (obstacle)
      return { ...obstacle, setup: async () => setup, checks: [], objections: repairPrompt(obstacle.ending) };
    const checks = await run({ ...rules.profile, since: head, commit, setup }, meanwhile);
    const failure = checksFailure(checks);
    const ending: AttemptEnding = { outcome: failure ? 'verify-failed' : 'verified', failure };
    const verdict = { ending, setup: async () => setup, checks };
    try {
      for (const check of onBase.failure || base.merging ? [] : checks.filter(blocks))
        check.failsOnBase = !(await runOnBase(checkNamed(rules, check.name))).result.passed;
      return verdict;
    } catch (error) {
      if (error instanceof Halt) return { ...verdict, halt: error };
      throw error;
    }
  }

  return async ({ commit, tree }: Change, meanwhile: Meanwhile): Promise<Verdict> => {
    // A tree that failed is not checked again, so that a flaky check cannot let it through.
    const verdict = failed.get(tree) ?? (await verify(commit, meanwhile));
    if (verdict.ending.failure) failed.set(tree, verdict);
    return verdict;
  };
}
