import parseDiff from 'parse-diff';
import { KiB } from '../../formats/limits.ts';
import { plural } from '../../formats/text.ts';
import { type Finding, findingId, findingMarker, findingPlace } from '../../unit/findings.ts';
import type { Review } from '../../unit/manifest.ts';
import { linesOf, type Misfit, misfitOf } from '../../unit/suggestions.ts';
import type { UnitView } from '../../unit/view.ts';
import { bulletsOf, commitLink, listed, roomIn } from '../format.ts';
import { defuse } from '../markdown/defuse.ts';
import { dotted, fence, link, paragraphs, section, sentences } from '../markdown/markup.ts';
import { block, code, prose, words } from '../markdown/text.ts';
import { gravestFirst, severityLabels } from './evidence.ts';
import { greeting, sandboxWarning } from './notices.ts';

/** GitHub is reported to refuse a review with a few more. */
const mostComments = 30;
const bodyBytes = 54_000;
const suggestionBytes = 8 * KiB;

const verdicts: Record<Review['verdict'], string> = {
  approve: 'sees nothing in the way of merging',
  comment: 'has comments',
  'request-changes': 'recommends changes',
};

/**
 * `diff` is the pull request's. GitHub refuses a whole review if one comment is not within one hunk of it. `files` has the
 * text of those for which there are suggestions.
 */
export function renderReview(view: UnitView, diff: string, files: ReadonlyMap<string, string> = new Map()) {
  const { verdict, findings } = view.unit.manifest?.review ?? { verdict: 'comment', findings: [] };
  const earlier = view.packet.earlierReview;
  const hunks = hunksOf(diff);
  const isInHunk = ({ path, line }: Finding, from = line) =>
    hunks.get(path)?.some(({ first, last }) => first <= from && line <= last) ?? false;
  const ordered = gravestFirst(findings);
  const inline = ordered.filter((finding) => isInHunk(finding)).slice(0, mostComments);
  const others = ordered.filter((finding) => !inline.includes(finding));

  const counts = Object.entries(severityLabels).flatMap(([severity, label]) => {
    const { length } = findings.filter((finding) => finding.severity === severity);
    return length > 0 ? [plural(length, label.toLowerCase())] : [];
  });
  const listedInBody: string[] = [];
  let room = bodyBytes;
  for (const finding of others) {
    const text = findingInBody(view, finding);
    room -= Buffer.byteLength(text) + 2;
    if (room < 0) break;
    listedInBody.push(text);
  }
  const dropped = others.length - listedInBody.length;
  return {
    body: paragraphs(
      sandboxWarning(view),
      reviewSummary(view),
      `The agent reviewed ${earlier?.diff ? `what changed from ${commitLink(view, earlier.commit)} to ` : ''}${commitLink(view, view.packet.base)} and **${verdicts[verdict]}**: ${listed(counts) || (earlier ? 'no new findings' : 'no findings')}. This is advice, and neither approves nor blocks the pull request.`,
      earlierFindings(view),
      section(
        inline.length < mostComments ? 'Outside the diff' : 'More findings',
        ...listedInBody,
        dropped > 0 && `${link(plural(dropped, 'more finding'), view.links.page)} did not fit.`,
      ),
      byline(view),
    ),
    comments: inline.map((finding) => {
      const { path, line, startLine = line } = finding;
      const isWhole = isInHunk(finding, startLine);
      const body = paragraphs(inlineComment(finding, isWhole, files.get(path)), findingMarker(findingId(finding)));
      return { path, line, ...(isWhole && startLine < line && { startLine }), body };
    }),
  };
}

export function reviewSummary(view: UnitView): string {
  const summary = prose(view.unit.manifest?.review?.summary ?? '', roomIn(view, 2 * KiB));
  return summary && paragraphs("The agent's summary:", summary);
}

/** What became of the findings of earlier reviews. */
export function earlierFindings(view: UnitView): string {
  const { unit, packet } = view;
  const ids = unit.manifest?.review?.fixed ?? [];
  const earlier = packet.earlierReview?.findings ?? [];
  const fixed = earlier.filter(({ id }) => ids.includes(id));
  const open = earlier.filter(({ id, resolved }) => !resolved && !ids.includes(id));
  return paragraphs(
    fixed.length > 0 && `It finds ${plural(fixed.length, 'earlier finding')} **fixed**:`,
    bulletsOf(fixed, 15, ({ path, message }) => `${code(path, 120)}: ${words(message, 200)}`, view),
    open.length > 0 && `${plural(open.length, 'earlier finding is', 'earlier findings are')} still open.`,
  );
}

export function renderAnswer(view: UnitView): string {
  const { manifest, requester } = view.unit;
  return paragraphs(
    sentences(
      greeting([requester.login], []),
      manifest?.outcome === 'no-change' ? 'The agent changed nothing, and answers:' : 'The agent answers:',
    ),
    sandboxWarning(view),
    prose(manifest?.answer ?? manifest?.lastMessage ?? '', bodyBytes),
    byline(view),
  );
}

function byline({ unit, links }: UnitView): string {
  const agent = unit.manifest?.agent;
  return dotted(
    `${code(unit.profile)} unit ${code(unit.id)}`,
    agent && code(agent.model ?? agent.name),
    links.page && link('Details', links.page),
  );
}

/** The first and last line of each file's hunks, by their numbers after the change. */
const hunksOf = (diff: string): Map<string, { first: number; last: number }[]> =>
  new Map(
    parseDiff(diff).map(({ to, chunks }) => [
      to ?? '',
      chunks.map(({ newStart, newLines }) => ({ first: newStart, last: newStart + newLines - 1 })),
    ]),
  );

const whyWithheld: Record<Misfit | 'outside' | 'inexact', string> = {
  outside: 'reaches outside this part of the diff',
  inexact: 'cannot be shown exactly',
  'no-range': 'does not say which lines it replaces',
  unread: 'could not be compared with the file',
  repeats: 'repeats code from outside the lines that it replaces',
  elides: 'seems to leave code out',
};

/** `isWhole` says that the comment is on all of the finding's lines. */
function inlineComment(finding: Finding, isWhole: boolean, file: string | undefined): string {
  const { severity, message, suggestion } = finding;
  const label = sentences(`**${severityLabels[severity]}**`, !isWhole && `at ${code(findingPlace(finding))}`);
  const heading = paragraphs(label, prose(message, 4 * KiB));
  if (suggestion === undefined) return heading;
  const text = linesOf(suggestion).join('\n');
  // One click commits a suggestion, so it is offered only whole, exactly as it shows, and on the lines that it replaces.
  const isExact = defuse(text) === text && Buffer.byteLength(text) <= suggestionBytes;
  const obstacle = !isWhole ? 'outside' : !isExact ? 'inexact' : misfitOf(finding, file);
  if (obstacle)
    return paragraphs(
      heading,
      `Its suggestion ${whyWithheld[obstacle]}, so it is not offered for commit:`,
      asText(text, 4 * KiB),
    );
  // With no line at all, a suggestion deletes its lines.
  return paragraphs(heading, text === '' ? '```suggestion\n```' : fence(text, 'suggestion'));
}

const asText = (suggestion: string, maxBytes: number): string =>
  suggestion.trim() === '' ? 'Remove those lines.' : block(suggestion, { maxBytes });

function findingInBody({ repository, packet }: UnitView, finding: Finding): string {
  const { severity, path, line, startLine = line, message, suggestion } = finding;
  const anchor = startLine < line ? `L${startLine}-L${line}` : `L${line}`;
  const url = `${repository.url}/blob/${packet.base}/${path.toWellFormed().split('/').map(encodeURIComponent).join('/')}#${anchor}`;
  return paragraphs(
    `**${severityLabels[severity]}** at ${link(code(findingPlace(finding)), url)}`,
    prose(message, 2 * KiB),
    suggestion !== undefined && paragraphs('Suggested:', asText(suggestion, 2 * KiB)),
  );
}
