import { html } from 'hono/html';
import { KiB } from '../../formats/limits.ts';
import { short } from '../format.ts';
import { paragraphs } from '../markdown/markup.ts';
import { coveredLead, noLongerOffered, placeInStack } from '../unit/covered.ts';
import { criticsSection, testimony } from '../unit/evidence.ts';
import { request } from '../unit/request.ts';
import { sinceHeading } from '../unit/revision.ts';
import { repliesSection } from '../unit/thread-replies.ts';
import { checkRows, markdown, wholeLists } from './cards.ts';
import { addressBelow, changedFiles, type UnitPlace } from './change.ts';
import { checkPictures } from './pictures.ts';
import { sinceBlock } from './rounds.ts';
import { card, type Html } from './shell.ts';

/** A card for each commit beneath the unit's own, lowest first, with all that its own page shows a signer. */
export function coveredCards(place: UnitPlace): Html[] {
  return (place.view.beneath ?? []).map(({ commit, unit, landed, view: own }, index) => {
    const view = own && { ...own, whole: true };
    const id = `covered-${short(commit)}`;
    const heading = `${placeInStack(place.view, index)}: ${short(commit)}, unit ${unit}${landed ? ', landed already' : ''}`;
    const manifest = view?.unit.manifest;
    if (!view || !manifest) return card(id, heading, html`<p><b class="wait">${noLongerOffered}</b></p>`);
    const since = sinceBlock(place, view);
    const evidence = html`${markdown(paragraphs(request(view, 60 * KiB), coveredLead(view), ...testimony(view, manifest)))}${wholeLists(manifest, false, `${id}-`)}
      ${checkRows(view, `${id}-`)}${checkPictures(addressBelow(place), view)}${since && html`<h3>${sinceHeading}</h3><div>${since}</div><h3>The whole change</h3>`}${changedFiles(place, view)}
      ${markdown(paragraphs(criticsSection(view, manifest), repliesSection(manifest)))}`;
    return card(
      id,
      heading,
      landed ? html`<details id="${id}-evidence"><summary>Its evidence</summary>${evidence}</details>` : evidence,
    );
  });
}
