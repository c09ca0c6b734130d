// A revision that came to nothing, as it is told beside the change that is offered in its place.
import type { Unit } from '../../unit/state.ts';
import { sentences } from '../markdown/markup.ts';
import { words } from '../markdown/text.ts';
import { failedSetup, outcomeTitle } from './endings.ts';

/** Plain text. Empty if no revision failed. */
export function setbackSentence({ failedRevision, followsFailure }: Unit): string {
  if (!failedRevision)
    return followsFailure ? 'An earlier revision failed, so this may lack what that one asked for.' : '';
  const came = failedRevision.manifest?.outcome === 'asked' ? 'was given up' : 'failed';
  return `The revision ${came}, so this is the change from before it.`;
}

/** Markdown, with the cause. */
export function setback(unit: Unit): string {
  const sentence = setbackSentence(unit);
  if (!sentence) return '';
  const manifest = unit.failedRevision?.manifest;
  if (!unit.failedRevision || manifest?.outcome === 'asked') return `**${sentence}**`;
  const why = manifest ? (manifest.failure?.cause ?? `${outcomeTitle(manifest)}.`) : 'No runner could finish it.';
  return sentences(`**${sentence}**`, words(why, 600), manifest && failedSetup(manifest));
}
