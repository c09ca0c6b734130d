import { readPatch } from '../../git/change.ts';
import { saveImages } from '../../git/images.ts';
import { resolveCommit } from '../../git/read.ts';
import { compareVersions } from '../../git/versions.ts';
import type { Change, Manifest } from '../../unit/manifest.ts';
import type { Packet } from '../../unit/packet.ts';
import type { Base } from '../attempt/base.ts';
import type { AttemptHost } from '../attempt/host.ts';
import { measuredFrom } from './change.ts';

/** What differs from the version before. Undefined if there is none, or GitHub no longer has its base. */
export async function sinceVersionBefore(
  host: AttemptHost,
  { previous }: Packet,
  base: Base,
  change: Change | null,
): Promise<Manifest['since']> {
  const { gitDir, merging: merge } = base;
  if (!previous?.shown || !(await resolveCommit(gitDir, previous.shown))) return undefined;
  const from = measuredFrom(base);
  const { tree, files } = change ?? { tree: from, files: [] };
  const compared = await compareVersions(gitDir, previous.shown, { from, merge, tree, files });
  const { preview } = await readPatch(gitDir, compared.from, tree, compared.files);
  const edits = compared.files.map((file) => ({ file, from: compared.from, to: tree }));
  return { ...compared, ...(await saveImages(gitDir, edits, host.save)), patch: await host.save(preview) };
}
