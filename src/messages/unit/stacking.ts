// What a unit says of its own place in a stack.
import { stillBeneath, type Unit } from '../../unit/state.ts';
import type { UnitView } from '../../unit/view.ts';
import { command, listed } from '../format.ts';
import { code } from '../markdown/text.ts';
import type { Story } from './endings.ts';

const unitsNamed = (ids: readonly string[]): string =>
  `${ids.length > 1 ? 'units' : 'unit'} ${listed(ids.map((id) => code(id)))}`;

export const queuedStory = (view: UnitView, waitsFor: string): Story => ({
  title: 'Queued: it starts after the change at work',
  lead: `It starts after unit ${code(waitsFor)} and any other that was asked for first, from the top of the stack, so that its agent has their changes. A unit that fails or awaits an answer does not hold it up.`,
  next: `To stop it, comment ${command(view, 'cancel')}.`,
});

export function builtOn({ terms, head }: Unit): string {
  const ids = stillBeneath(terms, head).map(({ unit }) => unit);
  return ids.length > 0 ? `It builds on the stack's top, with the unsigned work of ${unitsNamed(ids)}.` : '';
}

export const outOfPlaceStory = (): Story => ({
  title: 'Stale: the stack changed beneath it',
  lead: 'What lies beneath this change in the stack is no longer what it was checked on, so it cannot land as it is.',
  next: 'You need do nothing. Once the units beneath it are ready, the App re-applies the change by itself, runs the checks again with no model call, and asks for a new approval.',
});

/** For a rebuild that conflicts or fails its checks. */
export const lostSupport = ({ without }: Unit): string =>
  without.length > 0
    ? `**It was built on ${unitsNamed(without)}, and does not work without ${without.length > 1 ? 'them' : 'it'}.** Its work is kept, and it holds up no other unit.`
    : '';

/** For a candidate that a refresh gave. The lowest unit of a stack says so too. */
export function rebuilt({ isRebuilt, without, manifest, earlierManifests }: Unit): string {
  if (!isRebuilt) return '';
  const isSame = manifest?.change?.patchId === earlierManifests.at(-1)?.change?.patchId;
  const how = without.length > 0 ? ` without ${unitsNamed(without)}, and` : '';
  return `It was rebuilt${how} with no model call. Its patch ${isSame ? 'is **unchanged**' : '**differs** from the one before'}.`;
}
