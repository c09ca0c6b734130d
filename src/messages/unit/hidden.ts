import { z } from 'zod';
import { canonicalJson, ObjectId } from '../../formats/json.ts';
import { Evidence } from '../../unit/manifest.ts';

/** What a check's summary carries for `countersign approve`, unseen by readers. */
type Kind = 'action' | 'evidence' | 'skipped' | 'replies' | 'since' | `commit:${string}`;

/** What only the App can tell of one commit, as plain text. `account` has the request and the checks, and `skipped` what CI leaves open too. */
export const Told = z.object({
  account: z.string().optional(),
  evidence: Evidence.loose().optional(),
  skipped: z.string().optional(),
  replies: z.string().optional(),
  /** The version before, and how this one differs from it. */
  since: z.object({ commit: ObjectId, text: z.string() }).optional(),
});
export type Told = z.infer<typeof Told>;

export const hidden = (kind: Kind, value: unknown): string =>
  `<!-- countersign:${kind}:${Buffer.from(canonicalJson(value)).toString('base64')} -->`;

/** The JSON as it was written, so that its digest can be checked. */
export function hiddenIn(summary: string, kind: Kind): Buffer | undefined {
  const encoded = new RegExp(`^<!-- countersign:${kind}:([A-Za-z0-9+/=]+) -->$`, 'm').exec(summary)?.[1];
  return encoded ? Buffer.from(encoded, 'base64') : undefined;
}
