import { blocksOf } from '../../comments/blocks.ts';
import { KiB } from '../../formats/limits.ts';
import { headBytes } from '../../formats/text.ts';
import type { UnitView } from '../../unit/view.ts';
import { bulletsOf, commitLink, listed } from '../format.ts';
import { paragraphs, sentences } from '../markdown/markup.ts';
import { code, login, prose } from '../markdown/text.ts';
import { candidateLead } from './candidate.ts';
import { sandboxWarning } from './notices.ts';
import { whoAsked } from './request.ts';

type Section = { heading: string; text: string };

/** Splits Markdown at its `#` headings. What comes before the first has an empty one. */
function sectionsOf(markdown: string): Section[] {
  const sections = [{ heading: '', text: '' }];
  for (const { kind, quoted, text } of blocksOf(markdown)) {
    const last = sections.at(-1);
    if (kind === 'prose' && !quoted && /^#{1,6}\s/.test(text)) sections.push({ heading: text, text: '' });
    else if (last) last.text += `${text}\n`;
  }
  return sections;
}

const nameOf = ({ heading }: Section): string =>
  heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, ' ')
    .trim();

/** The agent's words must close no issue. */
const agentSays = (markdown: string): string =>
  prose(
    markdown.trim().replace(/\b(close[sd]?|fix(e[sd])?|resolve[sd]?)(?=[\s:*_]+\S*(#\d|\/issues\/\d|GH-\d))/gi, 'see'),
    4 * KiB,
  );

/** A template's own text, without its hidden advice and its blank for the issue's number. */
const standing = (text: string): string =>
  text
    .replace(/<!--[\s\S]*?(-->|$)/g, '')
    .replace(/^\W*(close[sd]?|fix(e[sd])?|resolve[sd]?)\b[^\n]{0,20}#.*$/gim, '')
    .replace(/\b(close[sd]?|fix(e[sd])?|resolve[sd]?):? #\d+/gi, '')
    .replace(/\n{3,}/g, '\n\n')
    .trim();

/**
 * The description of the pull request that an issue's unit opens. It keeps the template's headings and checklists,
 * and ticks no box: that is for a person.
 */
export function renderDescription(view: UnitView, commit: string): string {
  const { unit, packet } = view;
  const { manifest } = unit;
  const isScript = packet.policy.rules.profile.agent === 'command';
  // Its first line is the title.
  const said = sectionsOf(
    isScript
      ? ''
      : headBytes(manifest?.lastMessage ?? '', 8 * KiB)
          .trim()
          .replace(/^.*\n?/, ''),
  );
  const template = sectionsOf(packet.issue?.template ?? '');
  const headed = template.filter(({ heading }) => heading);
  const namesake = (among: Section[], section: Section) =>
    among.find((one) => one.heading && nameOf(one) === nameOf(section));
  const answerTo = (section: Section) => (namesake(headed, section) === section ? namesake(said, section) : undefined);
  const unplaced = said.filter((one) => !headed.some((section) => answerTo(section) === one));
  const about = (...topics: RegExp[]) =>
    topics.flatMap((topic) => headed.filter((section) => topic.test(nameOf(section))))[0];

  const own = [
    {
      under: about(
        /\b(summary|descri\w+|overview)\b/,
        /^what\b.*\b(do|does|did|changed?|new)\b|^(proposed )?changes\b/,
        /^(motivation|why)\b/,
      ),
      text: paragraphs(
        // A schedule needs its issue to stay open.
        `${unit.when === 'schedule' ? 'For' : 'Closes'} #${unit.number}.`,
        agentSays(unplaced.map(({ heading, text }) => `${heading}\n${text}`).join('')),
        bulletsOf(manifest?.change?.files ?? [], 20, (file) => `${code(file.path)} ${file.status}`, view),
      ),
    },
    { under: about(/\b(test|verif|qa\b)/), text: candidateLead(view) },
  ];
  const ownUnder = (section?: Section) => own.flatMap(({ under, text }) => (under === section ? text : []));
  const filled = template.map((section) => {
    const answer = agentSays(answerTo(section)?.text ?? '');
    const kept = standing(section.text);
    // Once a section is filled in, its request for that has served.
    const rest = kept
      .replace(/^[*_]*(please|describe|briefly|explain|provide|include|summari[sz]e)\b.*$/gim, '')
      .trim();
    const isFilled = answer !== '' || ownUnder(section).length > 0;
    return paragraphs(section.heading, ...ownUnder(section), answer, isFilled ? rest : kept);
  });
  const signers = unit.approvals.map(
    ({ by, signature }) => `${login(by.login)}${signature ? '' : ' (with no signature)'}`,
  );
  const credit = sentences(
    `${whoAsked(unit)}.`,
    `${listed(signers)} ${unit.approvals.some(({ signature }) => signature) ? 'signed' : 'approved'} ${commitLink(view, commit)}, as unit ${code(unit.id)}.`,
    !isScript && "Quoted text is the agent's own.",
  );
  return paragraphs(sandboxWarning(view), ...ownUnder(undefined), ...filled, '---', credit);
}
