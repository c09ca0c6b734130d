import { cp, mkdir, readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { digestOf } from '../../formats/json.ts';
import type { Check } from '../../policy/schema.ts';
import { findCached, storeCached } from '../setup/cache.ts';
import type { Environment } from '../setup/environment.ts';
import { recipeOf, type Setup } from '../setup/setup.ts';
import type { CheckRun } from './checks.ts';

/** Raise it when `CheckRun` changes, so that no older run is found. */
const runLayout = 3;

/** The cache's entry for a check's run on the base. It goes by commits, not by their tree: a check can read history. */
export async function baseRunEntry(environment: Environment, check: Check, setup: Setup) {
  const { resources, packet, base } = environment;
  const { settings, folder } = resources;
  // Without a sandbox, the paths differ from run to run.
  if (!settings.sandbox.isolated) return {};
  const key = digestOf({
    ...(await recipeOf(environment)),
    ...{ runLayout, check, commits: [base.commit, base.mergeBase], network: packet.policy.rules.profile.network },
    // A setup that ran again may have installed other versions.
    setupEndedAt: setup.result && String((await stat(join(setup.result, 'kept-out'))).mtimeMs),
  });

  async function store(under: string, run: CheckRun | null): Promise<void> {
    const dir = folder.next('tests');
    await mkdir(dir);
    await writeFile(join(dir, 'run.json'), JSON.stringify(run));
    if (run?.pictures) await cp(run.pictures.folder, join(dir, 'pictures'), { recursive: true });
    await storeCached(settings, folder, under, dir, { kind: 'tests', name: packet.repository.name });
  }

  /** A run that was cut off, flaky or not watched is never kept. A failure may be chance, and is kept once it recurs. */
  async function keep(run: CheckRun): Promise<void> {
    const { passed, exitCode, flaky, tests = null, failing = [] } = run.result;
    if (exitCode === null || flaky || run.report?.flaw || !Array.isArray(run.reads)) return;
    const failure = digestOf({ key, exitCode, tests, failing: failing.map(({ name }) => name) });
    if (passed || (await findCached(settings, folder, failure))) await store(key, run);
    else await store(failure, null);
  }

  const found = await findCached(settings, folder, key);
  const cached: CheckRun | undefined = found && JSON.parse(await readFile(join(found, 'run.json'), 'utf8'));
  if (found && cached?.pictures) cached.pictures.folder = join(found, 'pictures');
  return { cached, keep };
}
