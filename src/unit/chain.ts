import { createHmac, timingSafeEqual } from 'node:crypto';
import { z } from 'zod';
import { Count, canonicalJson, Digest, parseStrictJson, sha256 } from '../formats/json.ts';
import type { JournalEntry } from './fold/fold.ts';

/** One stored event. `body` names its journal, its place and the hash of the body before it. */
export type Link = { seq: number; body: string; mac: string };

export class DamagedJournal extends Error {}

const Body = z.strictObject({
  version: z.literal(1),
  subject: z.string(),
  seq: Count,
  previous: Digest.nullable(),
  at: Count,
  packet: Digest.nullable(),
  policy: Digest.nullable(),
  event: z.unknown(),
});

export const macOf = (key: Uint8Array, body: string): string => createHmac('sha256', key).update(body).digest('hex');

export function isAuthentic(key: Uint8Array, { body, mac }: Link): boolean {
  const [expected, given] = [Buffer.from(macOf(key, body)), Buffer.from(mac)];
  return expected.length === given.length && timingSafeEqual(expected, given);
}

export function nextLink(key: Uint8Array, subject: string, last: Link | undefined, entry: JournalEntry<unknown>): Link {
  const seq = (last?.seq ?? 0) + 1;
  const body = canonicalJson({ version: 1, subject, seq, previous: last ? sha256(last.body) : null, ...entry });
  return { seq, body, mac: macOf(key, body) };
}

/** The entries of `links`, after the first `verified` of them. */
export function openLinks<Event>(
  key: Uint8Array,
  subject: string,
  links: readonly Link[],
  schema: z.ZodType<Event>,
  verified = 0,
): JournalEntry<Event>[] {
  return links.slice(verified).map((link, offset) => {
    const index = verified + offset;
    const damaged = (what: string) => new DamagedJournal(`event ${index + 1} ${what}`);
    if (!isAuthentic(key, link)) throw damaged('was changed, or written with another key');
    const body = Body.safeParse(parseStrictJson(link.body)).data;
    const before = links[index - 1];
    const inPlace = body?.subject === subject && body.seq === index + 1 && link.seq === body.seq;
    if (!inPlace || body.previous !== (before ? sha256(before.body) : null))
      throw damaged('is missing or out of place');
    const event = schema.safeParse(body.event);
    if (!event.success) throw damaged('is not well formed');
    return { at: body.at, packet: body.packet, policy: body.policy, event: event.data };
  });
}

/** The high-water mark of a journal, to be kept outside the database. It does not depend on the key. */
export const markOf = ({ seq, body }: Link): string => `${seq}.${sha256(body).slice(0, 16)}`;

/** Whether the journal still holds the history that was once marked. */
export function holdsMark(links: readonly Link[], mark: string): boolean {
  const link = links[Number.parseInt(mark, 10) - 1];
  return link !== undefined && markOf(link) === mark;
}
