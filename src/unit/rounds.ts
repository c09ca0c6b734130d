import type { UnitEvent } from './events.ts';
import type { JournalEntry } from './fold/fold.ts';
import type { Manifest } from './manifest.ts';

/** One packet of a unit, and what came of it. A round that is `withheld` may hold a secret that GitHub refused. */
export type Round = { packet: string; manifest: Manifest | null; withheld: boolean };

/** Every round, oldest first, those of failed revisions included. */
export function roundsOf(entries: readonly JournalEntry<UnitEvent>[]): Round[] {
  const rounds: Round[] = [];
  for (const { event } of entries) {
    // No agent saw the packet of a unit that waited for its turn.
    if (event.type === 'placed') rounds.pop();
    if (event.type === 'opened' || event.type === 'placed' || event.type === 'succeeded')
      rounds.push({ packet: event.terms.packet, manifest: null, withheld: false });
    const last = rounds.at(-1);
    if (last && event.type === 'attempt-finished') last.manifest = event.manifest;
    // Any round so far may have written the secret, or spoken of it.
    if (event.type === 'candidate-refused' && event.refusal.kind === 'secret')
      for (const round of rounds) round.withheld = true;
  }
  return rounds;
}
