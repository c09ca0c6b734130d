import { lstat, readFile, rename, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { AnswerCache, askedOnce } from '../../formats/cache.ts';
import { digestOf } from '../../formats/json.ts';
import { isAgentConfig, pathMatcher } from '../../formats/paths.ts';
import { someOf } from '../../formats/text.ts';
import { diffEntries, type Entry, listEntries, modes } from '../../git/objects.ts';
import { joinRaw, readable } from '../../git/raw-path.ts';
import { listLeftovers, snapshot } from '../../git/snapshot.ts';
import { forkGetsNone, type Note } from '../../messages/unit/notes.ts';
import type { Rules } from '../../policy/rules.ts';
import { changesFiles } from '../../policy/schema.ts';
import { servicesOf } from '../../policy/services.ts';
import { writableFolder } from '../../sandbox/owner.ts';
import { programsOf } from '../../sandbox/runtime.ts';
import type { Manifest } from '../../unit/manifest.ts';
import { instructionsCommit } from '../../unit/packet.ts';
import { baseAt } from '../attempt/base.ts';
import { type Failure, Halt } from '../attempt/halt.ts';
import { openPlace, type Place, runScript } from '../attempt/place.ts';
import type { Resources } from '../attempt/resources.ts';
import { findCached, storeCached } from './cache.ts';
import type { Environment } from './environment.ts';
import { linesThatMatter } from './output.ts';
import { grantedRegistries, registriesWithheld } from './registries.ts';
import { type Rewrite, rewritesBetween } from './rewrites.ts';

/** `result` is a folder for `openPlace`, or null if there is no setup or it failed. */
export type Setup = { result: string | null; failure: Failure | null };

/** Raise it when `harvest` writes other files, so that no older result is found. */
const resultLayout = 3;

const noSetup: Setup = { result: null, failure: null };

/** What setup did to committed files. Those edits are no part of its result. */
export const rewritesOf = async ({ result }: Setup): Promise<Rewrite[]> =>
  result ? JSON.parse(await readFile(join(result, 'rewrites'), 'utf8')) : [];

/** Where frameworks keep what defines or fills a database. */
const schemaFile =
  /migrat|alembic|drizzle|flyway|liquibase|(^|\/)(db|database|seeds?)\/|(^|\/)(schema|seeds?)\.\w+$|\.(sql|prisma)$/i;

const keepsDatabase = (rules: Rules): boolean => servicesOf(rules).some(({ kind }) => kind !== 'redis');

/**
 * With no `key`, nothing says which files matter, so all do. A submodule that is checked out always does. So does a
 * migration, if setup's result holds a database: the checks would otherwise see another commit's tables.
 */
function isKeyFile(rules: Rules): (entry: Entry) => boolean {
  const matches = pathMatcher(rules.setup?.key.length ? rules.setup.key : ['**']);
  const hasDatabase = keepsDatabase(rules);
  return ({ mode, path }) =>
    (rules.checkout?.submodules && mode === modes.submodule) ||
    matches(readable(path)) ||
    (hasDatabase && schemaFile.test(path));
}

const sameKeyFiles = async ({ packet, base }: Environment, from: string, to: string): Promise<boolean> =>
  !(await diffEntries(base.gitDir, from, to)).map(({ after }) => after).some(isKeyFile(packet.policy.rules));

/** Listing a tree would be the slowest step of a cached setup, and most units ask about the same commit. */
const digests = new AnswerCache<string>({ max: 1000 });

async function keyDigest(gitDir: string, rules: Rules, commit: string): Promise<string> {
  const asked = JSON.stringify([commit, rules.setup?.key, rules.checkout, keepsDatabase(rules)]);
  const isKey = isKeyFile(rules);
  // These two decide which of setup's files are noted, and which bytes it read.
  const counts = (entry: Entry) => isKey(entry) || /(^|\/)\.git(ignore|attributes)$/.test(entry.path);
  return digests.get(asked, async () => digestOf((await listEntries(gitDir, commit)).filter(counts)));
}

/** The programs that setup ran with. A folder's time changes when one of its programs is installed or replaced. */
async function runtimeOf({ resources, image, toolchain }: Environment) {
  const folders = ['/usr/bin', '/usr/local/bin', ...resources.settings.sandbox.toolchains.map(programsOf)];
  const changedAt = (folder: string) =>
    stat(folder).then(
      ({ mtimeMs }) => [folder, mtimeMs],
      () => null,
    );
  const packages = toolchain?.packages ?? null;
  if (image) return [process.arch, packages, image.reference];
  return [process.version, process.arch, packages, await Promise.all(folders.map(changedAt))];
}

/** What a cached result depends on, apart from the repository's files. */
export async function recipeOf(environment: Environment) {
  const { resources, packet } = environment;
  const { rules } = packet.policy;
  return {
    repository: packet.repository.id || resources.host.source,
    recipe: [resultLayout, rules.setup ?? null, rules.env, rules.before ?? null, rules.checkout ?? null],
    runtime: await runtimeOf(environment),
    ...(environment.services && { services: environment.services.identity }),
    // What was made with a registry serves nobody who may not read it.
    ...(rules.setup?.registries && {
      registries: grantedRegistries(resources.settings, packet).map(({ url }) => url),
    }),
  };
}

export type Setups = ReturnType<typeof openSetups>;

/** Runs the policy's `setup` when a tree first needs it. */
export function openSetups(environment: Environment) {
  let status: Manifest['setup'] = 'none';
  let failure: Failure | null = null;
  let onBase: Promise<Setup> | undefined;
  async function provide(rehearsal: boolean): Promise<Setup> {
    const provided = await cachedOrMade(environment, rehearsal, (now) => {
      status = now;
    });
    failure = provided.failure;
    return provided;
  }
  const { setup } = environment.packet.policy.rules;
  const madeFor = askedOnce(async (commit: string) =>
    setup ? runSetup(environment, setup, commit, 'read-only') : noSetup,
  );
  /** Whether `known`, the result for `from`, serves `commit` too, which it does if they have the same `key` files. */
  const serves = async (known: Setup, commit: string, from: string): Promise<boolean> =>
    !setup || (known.result !== null && (await sameKeyFiles(environment, from, commit)));
  return {
    serves,
    /** How setup went on the base. */
    status: () => status,
    failure: () => failure,
    /** Setup for the base, from the cache if it is there. */
    onBase: (): Promise<Setup> => (onBase ??= provide(false)),
    /** Setup for the base with the network that a changed tree would get, so that it fails now if it would fail then. */
    rehearse: (): Promise<Setup> => provide(true),
    /** `known` if it serves. Otherwise setup runs on `commit`, once, and its result is never cached for other attempts. */
    onChange: async (known: Setup, commit: string, from = environment.base.commit): Promise<Setup> =>
      (await serves(known, commit, from)) ? known : madeFor(commit),
  };
}

async function cachedOrMade(
  environment: Environment,
  rehearsal: boolean,
  onStatus: (status: Manifest['setup']) => void,
): Promise<Setup> {
  const { packet, base } = environment;
  const { settings, folder, log } = environment.resources;
  const { rules } = packet.policy;
  const { setup } = rules;
  if (!setup) return noSetup;
  if (registriesWithheld(packet)) log.note({ what: 'registriesWithheld' });
  const trusted = packet.policy.commit;
  const shareable = await sameKeyFiles(environment, trusted, base.commit);
  const files = await keyDigest(base.gitDir, rules, shareable ? trusted : base.commit);
  const recipe = await recipeOf(environment);
  const keyFor = (scope: unknown) => digestOf({ ...recipe, scope, files });
  // Setup runs a commit's own code, so only the default branch's may serve other pull requests.
  const rehearsed = { commit: trusted, key: keyFor({ rehearsedWith: rules.profile.network }) };
  // On a stack the base is an agent's unsigned work, whose result may serve that commit alone.
  const pullRequest = packet.beneath ? undefined : packet.pullRequest?.number;
  const choices = [
    ...(shareable ? [rehearsal ? rehearsed : { commit: trusted, key: keyFor('default branch') }] : []),
    ...(base.commit === trusted ? [] : [{ commit: base.commit, key: keyFor(pullRequest ?? [base.commit, trusted]) }]),
  ];
  // Without a sandbox, the paths differ from run to run.
  const cacheable = settings.sandbox.isolated;
  // A rehearsal's result serves a run, but a run's proves nothing to a rehearsal. Only a local repository is rehearsed.
  const usable = shareable && !rehearsal && !packet.repository.id ? [...choices, rehearsed] : choices;
  for (const { key } of cacheable ? usable : []) {
    const result = await findCached(settings, folder, key);
    if (!result) continue;
    onStatus('cached');
    JSON.parse(await readFile(join(result, 'notes'), 'utf8')).forEach(log.note);
    return { result, failure: null };
  }
  onStatus('failed');
  let made = noSetup;
  for (const { commit, key } of choices) {
    made = await runSetup(environment, setup, commit, commit === trusted && !rehearsal ? 'open' : 'read-only');
    if (!made.result) continue;
    onStatus('ran');
    const about = { kind: 'setup', name: packet.repository.name } as const;
    return cacheable ? { result: await storeCached(settings, folder, key, made.result, about), failure: null } : made;
  }
  return made;
}

const readOnlyRemedy =
  "On any tree but the default branch's, setup can only read from `setup.network`, with no login. The notes say what did not pass. Take the upload out of setup, or put a registry that needs a login under `setup.registries`. A host that the profile's `network` lists too is open, also to the agent.";

/** Only the default branch's own commit may have `open` hosts: an agent may have written any other. */
async function runSetup(
  environment: Environment,
  { run, network }: NonNullable<Rules['setup']>,
  commit: string,
  hosts: 'open' | 'read-only',
): Promise<Setup> {
  const { resources, packet } = environment;
  const { rules } = packet.policy;
  resources.log.progress('setup', run);
  // A result that other pull requests will use must be made with nothing of this one in reach, not even its history.
  const own =
    commit === packet.policy.commit ? { ...environment, base: baseAt(resources, packet, commit, commit) } : environment;
  const agentConfigFrom = commit === packet.policy.commit ? commit : instructionsCommit(packet);
  const place = await openPlace(own, { commit, agentConfigFrom }, null);
  try {
    const granted = grantedRegistries(resources.settings, packet);
    const readOnly = hosts === 'open' ? undefined : { except: rules.profile.network };
    const [withheldBefore, unlistedBefore] = [resources.network.withheld(), resources.network.unlisted()];
    const around = { mounts: place.mounts('write'), network, readOnly, registries: granted, reportsHosts: true };
    const { exitCode, stoppedBy, ...ran } = await runScript(own, 'setup', run, { ...around, keepData: true });
    if (exitCode === 0) {
      const { base } = environment;
      // What a clean merge brings goes back to no agent.
      const isChange = ![packet.policy.commit, base.commit].includes(commit) && base.merging?.conflicts.length !== 0;
      return { result: await harvest(resources, place, commit, isChange), failure: null };
    }
    const output = linesThatMatter(ran.output);
    const cause = stoppedBy ? `Setup was stopped. ${stoppedBy}` : `Setup exited with status ${exitCode}.`;
    if (registriesWithheld(packet)) {
      const remedy = `${forkGetsNone} If you trust the change, push it to a branch of this repository.`;
      // No agent could mend that, though one can still read the code.
      if (changesFiles(rules.profile)) throw new Halt({ outcome: 'setup-failed', cause, output, remedy });
      return { result: null, failure: { cause, output, remedy } };
    }
    if (resources.network.withheld() > withheldBefore)
      return { result: null, failure: { cause, output, remedy: readOnlyRemedy } };
    const remedy = 'If it has to download something, list the host under `setup.network`.';
    const offline = network.length + granted.length === 0 || resources.network.unlisted() > unlistedBefore;
    return { result: null, failure: { cause, output, ...(offline && !stoppedBy && { remedy }) } };
  } finally {
    place.discard();
  }
}

/** Moves what setup made out of its place: whatever is new in the workspace, and the home folder. */
async function harvest(
  { host: { signal }, folder: attemptFolder, log }: Resources,
  { workspace, home }: Place,
  commit: string,
  isChange: boolean,
): Promise<string> {
  const { all, ignored, unignored } = await listLeftovers(workspace, signal);
  const keptOut = [...ignored, ...unignored];
  const after = await snapshot({ ...workspace, base: commit, keptOut }, { signal });
  const tampered = [...after.tampered, ...keptOut.map(readable).filter(isAgentConfig)];
  if (tampered.length > 0) {
    throw new Halt({
      outcome: 'setup-failed',
      cause: `Setup changed agents' instructions or configuration: ${someOf(tampered)}.`,
      output: tampered.length > 3 ? tampered.slice(0, 100).join('\n') : '',
      remedy: 'Those come only from the default branch. Make setup leave them alone.',
    });
  }
  const rewrites = after.ok ? await rewritesBetween(workspace.gitDir, commit, after.tree) : [];
  const notes: Note[] = [];
  if (!after.ok) notes.push({ what: 'setupEdited', paths: null });
  // What it rewrites in a change goes back to the agent, and would be out of date as a note.
  if (rewrites.length > 0 && !isChange) notes.push({ what: 'setupEdited', paths: rewrites.map(({ path }) => path) });
  if (unignored.length > 0) notes.push({ what: 'setupLeft', paths: unignored.map(readable) });
  notes.forEach(log.note);

  const result = await writableFolder(attemptFolder.next('setup'));
  const kept = await writableFolder(join(result, 'workspace'));
  for (const path of all.map((found) => readable(found).replace(/\/$/, ''))) {
    // Git follows no links, so a path that it lists leads through none.
    if (!(await lstat(join(workspace.dir, path)).catch(() => undefined))) continue;
    for (let folder = dirname(path); folder !== '.'; folder = dirname(folder)) await writableFolder(join(kept, folder));
    await rename(join(workspace.dir, path), join(kept, path));
  }
  await rename(home, join(result, 'home'));
  await writeFile(join(result, 'unignored'), joinRaw(unignored));
  await writeFile(join(result, 'kept-out'), joinRaw(keptOut));
  await writeFile(join(result, 'rewrites'), JSON.stringify(rewrites));
  await writeFile(join(result, 'notes'), JSON.stringify(notes));
  return result;
}
