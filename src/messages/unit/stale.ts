import { plural } from '../../formats/text.ts';
import { frozenHead } from '../../unit/state.ts';
import type { UnitView } from '../../unit/view.ts';
import { bulletsOf, command, commitLink } from '../format.ts';
import { paragraphs, sentences } from '../markdown/markup.ts';
import { code } from '../markdown/text.ts';
import { targetWords } from '../target-words.ts';
import type { Story } from './endings.ts';
import { refusedCandidateStory } from './push-refusals.ts';
import { outOfPlaceStory } from './stacking.ts';

export function staleStory(view: UnitView): Story {
  const { staleBecause, refreshFailure, candidateRefusal, fork, terms, head } = view.unit;
  const refused = candidateRefusal && refusedCandidateStory(view, candidateRefusal);
  if (refused && !refreshFailure) return refused;
  const outOfPlace = staleBecause === 'stack' && outOfPlaceStory();
  if (outOfPlace && !refreshFailure) return outOfPlace;
  const { merge, policy } = view.packet;
  const why = outOfPlace
    ? outOfPlace.lead
    : refused
      ? 'The head changed a workflow, so without the Workflows permission the App cannot push the change as it is.'
      : staleBecause === 'policy'
        ? 'The policy for this profile changed after the change was checked, so it cannot land as it is.'
        : staleBecause === 'retarget'
          ? `The change was checked for ${code(policy.rules.branch?.name ?? '')}, but the pull request has since been retargeted and other rules hold now, so it cannot land as it is.`
          : merge && (staleBecause === 'base' || refreshFailure?.failure.cause === 'retargeted')
            ? `This merges ${code(merge.from)} at ${commitLink(view, merge.other)}, but the pull request's base branch has since been changed or force-pushed, so it cannot land as it is.`
            : targetWords(view.unit).whyMoved(commitLink(view, frozenHead(terms)), commitLink(view, head));
  const refresh = command(view, 'refresh');
  const failure = refreshFailure?.failure;
  if (failure?.cause === 'conflict') {
    return {
      title: `Stale: the change conflicts in ${plural(failure.files.length, 'file')}`,
      lead: paragraphs(
        `${why} ${merge ? 'Merging anew, the earlier work does not settle or no longer fits' : 'Re-applying it ran into a conflict in'}:`,
        bulletsOf(failure.files, 10, (path) => code(path), view),
      ),
      next: `To have the agent do the task again on the current head, comment ${command(view, 'retry')}. To drop it, comment ${command(view, 'reject')}.`,
    };
  }
  if (failure?.cause === 'duplicate') {
    const next = `To drop it now, comment ${command(view, 'reject')}.`;
    return { title: 'Stale: another unit makes the same change', lead: failure.reply, next };
  }
  if (failure && failure.cause !== 'policy') {
    return {
      title: 'Stale: the base branch changed',
      lead: paragraphs(why, failure.reply),
      next: sentences(
        failure.cause === 'retargeted' && `To merge that branch instead, comment ${refresh}.`,
        `To drop this merge, comment ${command(view, 'reject')}.`,
      ),
    };
  }
  if (failure) {
    return {
      title: 'Stale: the policy does not allow a refresh',
      lead: paragraphs(why, failure.reply),
      next: `Once the policy allows it, comment ${refresh}. To drop it, comment ${command(view, 'reject')}.`,
    };
  }
  const redoes = merge ? 'merges anew' : 're-applies the change';
  const effect = 'runs the checks again with no model call, and asks for a new approval';
  return {
    title:
      staleBecause === 'policy'
        ? 'Stale: the policy changed'
        : `Stale: the ${staleBecause === 'base' || staleBecause === 'retarget' ? 'base branch changed' : targetWords(view.unit).moved}`,
    lead: why,
    next: fork
      ? `A fork's new code runs only when someone asks. Look at what was pushed, then comment ${refresh}. That ${redoes}, ${effect}.`
      : `You need do nothing. ${staleBecause === 'policy' ? 'In a moment' : 'Once pushes settle'}, the App ${redoes} by itself, ${effect}. To do that at once, comment ${refresh}.`,
  };
}
