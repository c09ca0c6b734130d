import { writeScope } from '../../formats/paths.ts';
import { someOf } from '../../formats/text.ts';
import { describeChange } from '../../git/change.ts';
import type { Workspace } from '../../git/clones.ts';
import { compareTrees } from '../../git/diff.ts';
import { resolutionsIn } from '../../git/merge.ts';
import { type RawPath, splitRaw } from '../../git/raw-path.ts';
import { withoutSecrets } from '../../git/secrets.ts';
import { snapshot } from '../../git/snapshot.ts';
import { unsafeReasons } from '../../git/unsafe.ts';
import { commitTree } from '../../git/write.ts';
import type { Note } from '../../messages/unit/notes.ts';
import type { Profile } from '../../policy/schema.ts';
import { inside } from '../../sandbox/request.ts';
import { runSandboxed } from '../../sandbox/run.ts';
import { commitMessage } from '../../unit/commit-message.ts';
import { type Change, changedPaths } from '../../unit/manifest.ts';
import type { Packet } from '../../unit/packet.ts';
import type { Base } from '../attempt/base.ts';
import { Halt } from '../attempt/halt.ts';
import type { AttemptHost } from '../attempt/host.ts';
import type { Resources } from '../attempt/resources.ts';

/** What git merges by itself is nobody's change, so `paths` and the scan for secrets leave it alone. */
export const measuredFrom = ({ merging, commit }: Base): string => merging?.tree ?? commit;

const unsafeChange = (reasons: readonly string[]): Halt =>
  new Halt({
    outcome: 'unsafe-change',
    cause: reasons.slice(0, 3).join(' '),
    output: reasons.length > 3 ? reasons.slice(0, 100).join('\n') : '',
  });

/** `tampered` is the agent configuration that was changed, which is in no tree. */
export type Taken = { change: Change | null; tampered?: string[]; leftOut?: Note[] };

/** Commits the workspace's files. Halts if they are unsafe. */
export async function changeOfWorkspace(
  resources: Pick<Resources, 'settings' | 'host'>,
  packet: Packet,
  base: Base,
  workspace: Workspace,
  lastMessage: string,
): Promise<Taken> {
  const { host } = resources;
  const measured = { ...workspace, base: measuredFrom(base) };
  const taken = await snapshot(measured, {
    mayChange: writeScope(packet.policy.rules.profile.paths),
    listStaged: () => listStaged(resources, workspace),
    signal: host.signal,
  });
  if (!taken.ok) throw unsafeChange(taken.reasons);
  const change = await commitChange(host, packet, base, taken, lastMessage);
  const leftOut = [...leftOutNote('ignoredFiles', taken.ignored), ...leftOutNote('amongSetup', taken.amongSetup)];
  return { change, tampered: taken.tampered, leftOut };
}

async function listStaged(
  { settings, host }: Pick<Resources, 'settings' | 'host'>,
  { dir }: Workspace,
): Promise<RawPath[]> {
  const chunks: Buffer[] = [];
  const { exitCode } = await runSandboxed(settings.sandbox, {
    command: ['git', '-c', 'core.fsmonitor=false', '-c', 'safe.directory=*', 'ls-files', '-z'],
    cwd: inside.workspace,
    env: {},
    mounts: [{ kind: 'bind', source: dir, target: inside.workspace }],
    stdout: (chunk) => chunks.push(chunk),
    signal: AbortSignal.any([host.signal, AbortSignal.timeout(30_000)]),
  });
  return exitCode === 0 ? splitRaw(Buffer.concat(chunks)) : [];
}

/** Tools' caches are left out of the note: nobody needs to hear about them. */
function leftOutNote(what: 'ignoredFiles' | 'amongSetup', paths: string[]): Note[] {
  const missed = paths.filter((path) => !/(cache[^/]*|node_modules)\/$|(^|\/)node_modules\//i.test(path));
  return missed.length > 0 ? [{ what, paths: missed }] : [];
}

/** Commits a tree that was never in a workspace. Halts if it is unsafe. */
export async function changeOfTree(host: AttemptHost, packet: Packet, base: Base, tree: string, lastMessage: string) {
  const from = measuredFrom(base);
  const { differences, files } = await compareTrees(base.gitDir, from, tree);
  const reasons = await unsafeReasons(base.gitDir, { base: from, tree, differences }, host.signal);
  if (reasons.length > 0) throw unsafeChange(reasons);
  return commitChange(host, packet, base, { tree, files }, lastMessage);
}

/** Null if nothing changed. A merge is a change even then. */
async function commitChange(
  host: AttemptHost,
  packet: Packet,
  base: Base,
  { tree, files }: Pick<Change, 'tree' | 'files'>,
  lastMessage: string,
): Promise<Change | null> {
  const { gitDir, merging } = base;
  if (files.length === 0 && !merging) return null;
  const commit = await commitTree(gitDir, {
    tree,
    parent: merging ? [merging.ours, merging.theirs] : base.commit,
    message: commitMessage(packet, await withoutSecrets(lastMessage), files),
    identity: packet.committer,
    date: packet.frozenAt,
  });
  return {
    ...(await describeChange(gitDir, { base: measuredFrom(base), commit, tree, files }, host.save)),
    ...(merging && { conflicts: await resolutionsIn(gitDir, merging, tree) }),
  };
}

/** Halts if the change, or any of `tampered`, is outside the profile's `paths`. */
export function enforceScope({ paths }: Profile, change: Change | null, tampered: readonly string[] = []): void {
  const allowed = writeScope(paths);
  const outside = [...tampered, ...(change ? changedPaths(change) : []).filter((path) => !allowed(path))];
  if (outside.length === 0) return;
  throw new Halt({
    outcome: 'out-of-scope',
    cause: `The change touches ${someOf(outside)}, which the profile's \`paths\` do not cover.`,
    output: (outside.length > 3 ? outside.slice(0, 100) : []).map((path) => JSON.stringify(path)).join('\n'),
  });
}
