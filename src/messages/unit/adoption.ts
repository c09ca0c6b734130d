import { plural } from '../../formats/text.ts';
import type { Adoption } from '../../unit/packet.ts';
import { isFinal } from '../../unit/state.ts';
import type { UnitView } from '../../unit/view.ts';
import { command, commitLink, listed } from '../format.ts';
import { bullets, paragraphs, section, sentences } from '../markdown/markup.ts';
import { code, words } from '../markdown/text.ts';
import type { Story } from './endings.ts';

/** Every commit that the signature is for. */
export function adoptedSection(view: UnitView): string {
  const { adopts, base } = view.packet;
  if (!adopts) return '';
  const line = ({ commit, subject, isMerge }: Adoption['commits'][number]) =>
    `${commitLink(view, commit)} ${words(subject, 100)}${isMerge ? ' (a merge, shown with all that it brings)' : ''}`;
  return section(
    'Commits to adopt',
    bullets(adopts.commits.map(line)),
    adopts.later > 0 &&
      `**This leaves out ${plural(adopts.later, 'later commit')}.** Comment \`/agent adopt\` again afterwards.`,
    `The change shown is these commits' patches, oldest first. The checks and the evidence are about the whole pull request at ${commitLink(view, base)}. Its other commits are neither shown nor signed.`,
  );
}

/** Rewords the story of a unit that adopts commits, where the usual one speaks of an agent or a push. */
export function adoptionStory(view: UnitView, usual: Story): Story {
  const { unit, packet } = view;
  if (!packet.adopts) return usual;
  const commits = plural(packet.adopts.commits.length, 'commit');
  const head = commitLink(view, packet.base);
  const refresh = command(view, 'refresh');
  const drop = `To drop it, comment ${command(view, 'reject')}.`;
  if (unit.state === 'queued' || unit.state === 'running') {
    const lead = `Running the checks on ${head}, to adopt ${commits}. No agent runs, and nothing is pushed.`;
    return { title: 'Checking the head', lead, next: usual.next };
  }
  if (usual.offer) return { ...usual, next: `Not right? Push a correction, or comment ${command(view, 'reject')}.` };
  if (unit.state === 'landed') return { ...usual, title: usual.title.replace(/^Landed/, `Adopted ${commits}`) };
  if (unit.state === 'unverified') {
    const next = sentences(
      words(unit.manifest?.failure?.remedy ?? '', 1000),
      `Push a fix, or mend the policy, then comment ${refresh} to check the head again.`,
      drop,
    );
    return { ...usual, next };
  }
  if (unit.state === 'stale' && !unit.refreshFailure) {
    const why =
      unit.staleBecause === 'head'
        ? `The checks ran on ${head}, but the pull request is now at ${commitLink(view, unit.head)}.`
        : `The rules changed after the checks ran on ${head}.`;
    const next = unit.fork
      ? `A fork's new code runs only when someone asks. Look at what was pushed, then comment ${refresh}.`
      : `Once pushes settle, the App checks the head again and asks for a new approval. To do that at once, comment ${refresh}.`;
    return { title: usual.title, lead: paragraphs(why, 'Nothing was adopted.'), next };
  }
  const cause = isFinal(unit.state) ? unit.ending?.cause : undefined;
  if (cause === 'already-applied')
    return { title: 'Nothing is left to adopt', lead: adoptionReplies.nothing(), next: '' };
  if (cause === 'outdated')
    return { title: 'Superseded', lead: 'A newer `/agent adopt` has taken the place of this one.', next: '' };
  return usual;
}

export const adoptionReplies = {
  onIssue: () =>
    "`/agent adopt` asks for a signature on a pull request's unsigned agent commits, and this is an issue.",
  nothing: () => 'This pull request has no unsigned agent commits, so there is nothing to adopt.',
  underWay: (unit: string) =>
    `Unit \`${unit}\` is adopting this head's commits already. Its check says where it stands.`,
  noAgent: (unit: string) =>
    `Unit \`${unit}\` adopts commits as they are, and has no agent to tell. Push a correction, or ask for one as a new task.`,
  whichProfile: (able: readonly string[]) =>
    able.length > 0
      ? `Name the profile whose checks should run: ${listed(
          able.map((name) => code(`/agent adopt ${name}`)),
          'or',
        )}.`
      : 'An adoption runs the checks of a profile that changes files. Add one to the policy on the default branch.',
};
