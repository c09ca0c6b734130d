import { type Remote, remoteError, talk } from './remote.ts';

type PushReason = 'stale' | 'merge-queue' | 'protected' | 'ruleset' | 'workflows' | 'forbidden' | 'other';

/** `message` holds the remote's own words. */
type PushResult = { ok: true } | { ok: false; reason: PushReason; message: string };

/** `from: null` only creates, and `to: null` deletes. */
export type RefUpdate = { ref: string; from: string | null; to: string | null };

const refusals: [PushReason, RegExp][] = [
  ['workflows', /without `?workflows?`? (permission|scope)/i],
  ['merge-queue', /merge queue/i],
  ['ruleset', /GH013|repository rule violations/i],
  ['protected', /GH006|protected branch/i],
  ['stale', /\(stale info\)|but expected|reference already exists|unable to resolve reference|incorrect old value/],
  ['forbidden', /returned error: 403|HTTP 403|permission denied|Permission to \S+ denied|Write access .* not granted/i],
];

/**
 * Compare-and-swap of refs, given by their full names: of all or none. A ref that is already at `to` is a success. The move need
 * not be a fast-forward. Throws `RemoteError` if the remote gave no verdict, in which case it may have moved.
 */
export async function pushRefs(
  gitDir: string,
  remote: Remote,
  updates: readonly RefUpdate[],
  signal?: AbortSignal,
): Promise<PushResult> {
  const leases = updates.map(({ ref, from }) => `--force-with-lease=${ref}:${from ?? ''}`);
  const flags = ['--porcelain', '--no-verify', ...(updates.length > 1 ? ['--atomic'] : []), ...leases];
  const args = ['push', ...flags, '--', remote.url, ...updates.map(({ ref, to }) => `${to ?? ''}:${ref}`)];
  const { ok, stdout, stderr, redact } = await talk(gitDir, remote, args, { signal });
  if (ok) return { ok };
  const verdict = /^!\t[^\t]*\t(\[(?:remote )?rejected\].*)$/m.exec(stdout)?.[1];
  const said = stderr.split('\n').filter((line) => !line.startsWith('error: failed to push some refs'));
  const message = [...said.map((line) => line.replace(/^remote: ?/, '').trimEnd()), redact(verdict ?? '')]
    .filter((line) => line !== '')
    .join('\n');
  const reason = refusals.find(([, pattern]) => pattern.test(message))?.[0];
  if (!reason && !verdict) throw remoteError('push', message);
  return { ok: false, reason: reason ?? 'other', message };
}
