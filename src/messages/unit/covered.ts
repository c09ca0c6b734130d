import { KiB } from '../../formats/limits.ts';
import { headBytes, plural } from '../../formats/text.ts';
import { sentenceOf } from '../../unit/packet.ts';
import type { CoveredView, UnitView } from '../../unit/view.ts';
import { short } from '../format.ts';
import { bullets, folded, link, paragraphs, section } from '../markdown/markup.ts';
import { code, words } from '../markdown/text.ts';
import { candidateLead, terminalWarnings } from './candidate.ts';
import { ciVerdict } from './ci.ts';
import { changeSection, checkMark, checksSection, checkVerdict, criticsSection, sinceSection } from './evidence.ts';
import { hidden, type Told } from './hidden.ts';
import { picturesLink } from './pictures.ts';
import { request } from './request.ts';
import { toldSince } from './revision.ts';
import { setback } from './setback.ts';
import { repliesAsText, repliesInCheckBytes, repliesOnLanding, repliesSection } from './thread-replies.ts';

// A signature on a higher unit of a stack covers the commits beneath it, so wherever it is asked for, those are shown too.

export const noLongerOffered =
  'Its unit no longer offers this commit, so its evidence is not shown. Do not sign: this unit is about to be rebuilt.';

/** "Commit 1 of 3", counting from the bottom. */
export const placeInStack = ({ beneath = [] }: UnitView, index: number): string =>
  `Commit ${index + 1} of ${beneath.length + 1}`;

/** Names every covered commit, at a few dozen bytes each besides a share of `taskBytes`. */
export function coveredList({ beneath = [] }: UnitView, taskBytes = 2 * KiB): string {
  if (beneath.length === 0) return '';
  const line = ({ commit, unit, landed, view }: CoveredView) => {
    const task = view && words(sentenceOf(view.packet), Math.min(120, Math.floor(taskBytes / beneath.length)));
    const concerns = view?.unit.manifest?.evidence?.concerns.length;
    const ci = view && ciVerdict([view]);
    return [
      `${code(short(commit))} of unit ${code(unit)}`,
      landed && ', **landed already**',
      concerns && `, **with ${plural(concerns, 'concern')}**`,
      ci && `, **whose ${ci}**`,
      task && `: ${task}`,
    ]
      .filter(Boolean)
      .join('');
  };
  return paragraphs(
    `**A signature here also covers ${plural(beneath.length, 'commit')} beneath this one,** lowest first:`,
    bullets(beneath.map(line)),
  );
}

/** What leads a covered commit's evidence: a failed revision, its size, its checks, its concerns and what landing it posts. */
export const coveredLead = (view: UnitView): string =>
  paragraphs(setback(view.unit), candidateLead(view, view.unit.manifest && repliesOnLanding(view.unit.manifest)));

function evidenceOf(view: UnitView, commits: number, withDiff: boolean): string {
  const { manifest } = view.unit;
  if (!manifest) return '';
  const parts = [
    sinceSection(view, { commits, withDiff }),
    changeSection(view, manifest, { commits, withDiff }),
    checksSection(view, manifest),
    criticsSection(view, manifest),
    repliesSection(manifest, repliesInCheckBytes / commits),
  ];
  return paragraphs(
    request(view),
    coveredLead(view),
    picturesLink(view),
    ...parts.map((part) => part.replace(/^### /, '#### ')),
  );
}

/**
 * Each covered commit with its own evidence, in an equal share of `maxBytes`. Where that is too little, the diff goes
 * first and then the rest, and the text says so.
 */
export function coveredSections(top: UnitView, maxBytes: number, { diffs }: { diffs: boolean }): string {
  const { beneath = [] } = top;
  const commits = beneath.length + 1;
  const unshown: string[] = [];
  const sections = beneath.map(({ commit, unit, landed, view }, index) => {
    const heading = `${placeInStack(top, index)}: ${code(short(commit))} of unit ${code(unit)}${landed ? ', landed already' : ''}`;
    const bodies = view
      ? [
          ...(diffs ? [evidenceOf(view, commits, true)] : []),
          paragraphs(evidenceOf(view, commits, false), diffs && '**No room is left here for its diff.**'),
        ].map((body) => (landed || !diffs ? folded('Its evidence', body) : body))
      : [`**${noLongerOffered}**`];
    const fitting = bodies
      .map((body) => section(heading, body))
      .find((text) => Buffer.byteLength(text) + 2 <= maxBytes / beneath.length);
    if (!fitting) unshown.push(commit);
    return fitting;
  });
  const which =
    unshown.length === beneath.length ? 'the commits beneath' : unshown.map((one) => code(short(one))).join(', ');
  const page = top.links.page && `on ${link("this unit's page", top.links.page)} or `;
  return paragraphs(
    unshown.length > 0 &&
      `**No room is left here for the evidence of ${which}.** Before you sign, read it ${page ?? ''}in each unit's own check.`,
    ...sections,
  );
}

function toldOf(view: UnitView): Told {
  const { unit, packet } = view;
  const { manifest, requesters } = unit;
  const cut = (text: string) => (Buffer.byteLength(text) > 700 ? `${headBytes(text, 700)}… (cut)` : text);
  const feedback = packet.previous?.reason === 'revise' && packet.previous.feedback;
  const account = [
    `${requesters.map(({ login }) => login).join(', ')} asked for ${unit.profile}: ${cut(sentenceOf(packet))}`,
    feedback && `The agent was last told: ${cut(feedback)}`,
    ...(manifest?.checks ?? []).map((check) => `${checkMark(check)} ${check.name} ${checkVerdict(check)}`),
  ];
  const since = toldSince(unit);
  return {
    ...(since && { since }),
    account: account.filter(Boolean).join('\n'),
    ...(manifest?.evidence && { evidence: manifest.evidence }),
    skipped: terminalWarnings(view),
    replies: manifest ? repliesAsText(manifest) : '',
  };
}

/** What only the App can tell `countersign approve` of each commit of the stack, which says so if one is missing. */
export function stackMarkers(top: UnitView, maxBytes: number): string {
  const views = [top, ...(top.beneath ?? []).flatMap(({ view }) => view ?? [])];
  const markers = views
    .map((view) => hidden(`commit:${view.unit.candidate?.commit}`, toldOf(view)))
    .sort((a, b) => a.length - b.length);
  let room = maxBytes;
  return paragraphs(
    ...markers.filter((marker) => {
      room -= marker.length + 2;
      return room >= 0;
    }),
  );
}
