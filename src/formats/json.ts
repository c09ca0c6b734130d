import { createHash } from 'node:crypto';
import canonicalize from 'canonicalize';
import { visit } from 'jsonc-parser';
import { z } from 'zod';

/** JSON.parse, except that a duplicate key or a number too large to represent is an error. */
export function parseStrictJson(text: string): unknown {
  const value: unknown = JSON.parse(text);
  const open: Set<string>[] = [];
  visit(text, {
    onObjectBegin: () => void open.push(new Set()),
    onObjectEnd: () => void open.pop(),
    onObjectProperty(key) {
      const seen = open.at(-1);
      if (seen?.has(key)) throw new SyntaxError(`Duplicate key ${JSON.stringify(key)} in JSON`);
      seen?.add(key);
    },
    onLiteralValue(literal) {
      if (typeof literal === 'number' && !Number.isFinite(literal)) throw new SyntaxError('Non-finite number in JSON');
    },
  });
  return value;
}

/** RFC 8785. Half a surrogate pair, which cutting text can leave, has no canonical form and becomes U+FFFD. */
export function canonicalJson(value: unknown): string {
  try {
    return canonicalize(value) as string;
  } catch {
    const wellFormed = JSON.stringify(value, (_key, item) => {
      if (typeof item === 'number' && !Number.isFinite(item)) throw new TypeError('Non-finite number in JSON');
      return typeof item === 'string' ? item.toWellFormed() : item;
    });
    return canonicalize(JSON.parse(wellFormed)) as string;
  }
}

export const sha256 = (bytes: string | Uint8Array): string => createHash('sha256').update(bytes).digest('hex');

export const digestOf = (value: unknown): string => sha256(canonicalJson(value));

export const Digest = z.string().regex(/^[0-9a-f]{64}$/);
export const ObjectId = z.string().regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/);
export const Count = z.int().nonnegative();
