import { plural } from '../../formats/text.ts';
import { type CheckStatus, hasFailed } from '../../unit/manifest.ts';
import { listed } from '../format.ts';

type NamedStatus = CheckStatus & { name: string };

const ranOf = (checks: readonly CheckStatus[]) => checks.filter(({ skipped }) => !skipped);

/** What to say of a verified change in place of "checks passed", if a check was skipped. */
export function skippedVerdict(checks: readonly CheckStatus[]): string | undefined {
  const ran = ranOf(checks);
  if (ran.length === checks.length) return undefined;
  if (ran.length === 0) return 'no check applied';
  if (ran.every(({ required }) => required === false)) return 'no required check applied';
  const failed = ran.filter(hasFailed).length;
  const advisory = failed > 0 ? `, ${failed} advisory failed` : '';
  return `${plural(ran.length - failed, 'check')} passed${advisory}, ${checks.length - ran.length} skipped`;
}

/** Continues a sentence about a verified change. It does not say "passed", which would need every doubt beside it. */
export function wasChecked(checks: readonly CheckStatus[] = []): string {
  const verdict = skippedVerdict(checks);
  return verdict ? `is ready (${verdict})` : 'is ready';
}

/** Names every skipped check of a verified change. Empty if there is none. */
export function skippedSentence(checks: readonly NamedStatus[], quote = (name: string) => name): string {
  const names = checks.flatMap(({ name, skipped }) => (skipped ? quote(name) : []));
  if (names.length === 0) return '';
  const which = listed(names, 'and', 20);
  if (ranOf(checks).some(({ required }) => required !== false))
    return `Skipped, as not applying to this change: ${which}.`;
  return `No ${ranOf(checks).length > 0 ? 'required ' : ''}check applied to this change, so it is untested. Skipped: ${which}.`;
}
