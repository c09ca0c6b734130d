import { html } from 'hono/html';
import { awaitsSignature, hasPendingFeedback } from '../../unit/state.ts';
import type { UnitView } from '../../unit/view.ts';
import { sentences } from '../markdown/markup.ts';
import { setback } from '../unit/setback.ts';
import { builtOn } from '../unit/stacking.ts';
import { needsSignature, storyOf } from '../unit/story.ts';
import { type Html, stateBadge } from './shell.ts';

const badge = (tone: string, label: string): Html => html`<b class="state ${tone}">${label}</b>`;

/** The top of a unit's page. A state alone does not always say what the story does, so badge and heading are made together. */
export function standingOf(view: UnitView): { badge: Html; title: string; lead: string } {
  const { unit } = view;
  const story = storyOf(view);
  const told = (shown: Html) => ({ ...story, badge: shown });
  if (unit.ending || unit.waitsFor || unit.state === 'needs-review') return told(stateBadge(unit.state));
  if (hasPendingFeedback(unit)) return told(unit.refreshFailure ? badge('wait', 'held up') : stateBadge('running'));
  if (awaitsSignature(unit.state) && !needsSignature(view)) return told(badge('busy', 'approved'));
  if (unit.state === 'stale' && !story.title.startsWith('Stale')) return told(badge('wait', 'push refused'));
  if (unit.state !== 'queued') return told(stateBadge(unit.state));
  // On GitHub a queued unit reads as a working one, which spares a write.
  const lead = sentences(setback(unit), 'It starts as soon as a runner is free to take it.', builtOn(unit));
  return { badge: stateBadge('queued'), title: 'Queued', lead };
}
