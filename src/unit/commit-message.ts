import { saysNothing } from '../comments/verbs.ts';
import { plural, tailBytes } from '../formats/text.ts';
import { withoutUnseen } from '../formats/unseen.ts';
import type { Change } from './manifest.ts';
import { unitTrailer } from './names.ts';
import { type GitIdentity, type Packet, sentenceOf } from './packet.ts';

export const commitPlaceholders = {
  summary:
    'What changed, as a sentence that starts with a capital. After a prefix such as `fix: `, it starts in lower case, unless with a name such as `JSON`, and loses a Conventional Commits type of its own. Its scope and `!` move to a prefix that has none.',
  profile: "The profile's name.",
  agent: "The agent's name.",
  unit: "The unit's id.",
  pr: 'The number of the pull request or the issue. Empty in a local run.',
  requester: 'Who asked, as `Name <email>`.',
  login: "The requester's login.",
  app: "The commit's author, as `Name <email>`.",
} as const;

type Values = Record<keyof typeof commitPlaceholders, string>;

const placeholder = /\{([^{}\s]+)\}/g;

export const unknownPlaceholders = (template: string): string[] =>
  [...template.matchAll(placeholder)]
    .map(([, name = '']) => name)
    .filter((name) => !Object.hasOwn(commitPlaceholders, name));

const fill = (template: string, values: Values): string =>
  template.replace(placeholder, (whole, name) => (Object.hasOwn(values, name) ? values[name as keyof Values] : whole));

const width = 72;

/** The candidate's message. Only the policy's own templates can add a trailer or a marker to it. */
export function commitMessage(packet: Packet, lastMessage: string, files: Change['files']): string {
  const { name, profile, commit } = packet.policy.rules;
  const { merge } = packet;
  const values: Values = {
    summary: '',
    profile: name,
    agent: profile.agent,
    unit: packet.unit,
    pr: String((packet.pullRequest ?? packet.issue)?.number ?? ''),
    requester: address(packet.credit),
    login: inert(packet.requester.login),
    app: address(packet.committer),
  };
  const said = profile.agent === 'command' ? '' : lastMessage;
  // "Fix it" on an issue says less than the issue's title.
  const asked = packet.issue && saysNothing(packet.task) ? packet.issue.title : sentenceOf(packet);
  const account = splitAccount(said);
  const summary = account.subject || splitAccount(asked).subject || inert(describe(files));
  const lead = commit.subject.split('{summary}', 1)[0] ?? '';
  const { prefix, rest } = withOneType(fill(lead, values), summary);
  const subject = () => prefix + fill(commit.subject.slice(lead.length), values);
  const short = shorten(rest, Math.max(20, width - subject().length));
  // Conventional Commits want no capital after the type. Git's own custom wants one at the start.
  const cased = commit.subject.startsWith('{summary}') ? capitalized(short) : uncapitalized(short);
  values.summary = inert(cased);

  const task = inert(sentenceOf(packet).slice(0, 2000));
  const trailers = [
    ...(values.requester === values.app ? [] : [`Co-authored-by: ${values.requester}`]),
    `${unitTrailer}: ${packet.unit}`,
    ...commit.trailers.map((template) => fill(template, values)),
  ];
  const paragraphs = [
    // Tools that judge messages know a merge by git's own subject.
    [merge ? inert(`Merge branch '${merge.from}' into ${merge.onto}`) : subject()],
    // What the subject has no room for is not lost.
    ...explanation(merge || short !== rest ? said : account.rest),
    task === '' ? [] : ['The task was:', ...quoted(wrap(shorten(task, 600)))],
    [...new Set(trailers)],
  ];
  return `${paragraphs
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n')}\n`;
}

const usualTypes =
  'build chore ci deps doc docs feat feature fix bugfix hotfix perf refactor revert security style test tests';

const templateType = /([\w-]+)(\([^()]*\))?(!?):(?=\s|$)/;
const summaryType =
  /^(?:(?:\p{Extended_Pictographic}|\uFE0F|\u200D|:\w+:) ?)*(\w+)(?: ?[(（]([^()（）]+)[)）])?([!！])? ?(: |： ?|:(?!:))(.+)/u;

/** Where the template's `prefix` gives a Conventional Commits type, the summary adds only a scope or `!` that it lacks. */
function withOneType(prefix: string, summary: string): { prefix: string; rest: string } {
  const [, given, givenScope, givenBang] = templateType.exec(prefix) ?? [];
  const [, type = '', scope, bang, colon, rest = ''] = summaryType.exec(summary.replace(/^`([^`]+)`$/, '$1')) ?? [];
  // "cart: round once" and "round(x): handle NaN" name what changed, and "test:unit" is a script.
  const mayBeScript = colon === ':' && !scope && !bang && /^\w/.test(rest);
  const types = [given, ...(mayBeScript ? ['fix', 'feat'] : usualTypes.split(' '))];
  if (!given || !types.includes(type.toLowerCase())) return { prefix, rest: summary };
  const marks = `${givenScope ?? (scope && scope.length <= 30 ? `(${scope})` : '')}${givenBang || bang ? '!' : ''}`;
  return withOneType(
    prefix.replace(templateType, () => `${given}${marks}:`),
    rest,
  );
}

/** A first word that is a name in code, such as `parseDate` or `index.js`, keeps its spelling. */
const capitalized = (text: string): string => text.replace(/^\p{Ll}(?=\p{Ll}*( |$))/u, (first) => first.toUpperCase());

/** So does `JSON`, `GitHub` or `README.md`. */
const uncapitalized = (text: string): string =>
  text.replace(/^\p{Lu}(?=[\p{Ll}\p{M}'’-]*([ ,:;…]|$))/u, (first) => first.toLowerCase());

const oneLine = (text: string): string => withoutUnseen(text.toWellFormed().replace(/[\p{Cc}\s]+/gu, ' ')).trim();

const address = ({ name, email }: GitIdentity): string =>
  `${withoutMarkers(oneLine(name).replace(/[<>]/g, ''))} <${withoutMarkers(oneLine(email).replace(/[<>\s]/g, ''))}>`;

/** Markers by which GitHub and other CI services skip a commit. `name[bot]` is none. */
const withoutMarkers = (text: string): string =>
  text
    .replace(/\[(?=[^[\]]*\b(skip|no[ _-]?ci)|[^[\]]*_skip)([^[\]]*)\]/gi, '($2)')
    .replace(/(?<=\*NO)_(?=CI)/gi, ' ')
    .replace(/(skip)-(checks)/gi, '$1 $2');

/** One line on which GitHub and git act in no way: no skip marker, mention, issue reference or autosquash. */
const inert = (text: string): string =>
  withoutMarkers(oneLine(text))
    .replace(/(?<![A-Za-z0-9])@+(?=[A-Za-z0-9])/g, '(at)')
    .replace(/https?:\/\/\S*?\/(issues|pull)\/(\d+)/gi, '$1 $2')
    .replace(/#+(?=\d)/g, (_, at, whole) => (/[^\s(]/.test(whole[at - 1] ?? ' ') ? ' no. ' : 'no. '))
    .replace(/\b(GH)-(?=\d)/gi, '$1 ')
    .replace(/^(fixup|squash|amend)!+/i, '$1');

/** An agent's last message as its first sentence, made fit for a subject, and the Markdown that follows it. */
export function splitAccount(text: string): { subject: string; rest: string } {
  const lines = text.split('\n');
  const plain = lines.slice(0, 50).map((line) => oneLine(line.slice(0, 2000)).replace(/^(#+ |[-*>] )+|\*\*/g, ''));
  const at = plain.findIndex((line) => /[\p{L}\p{N}]/u.test(line) && !/^(```|(summary|done)[:.!]?$)/i.test(line));
  const [, first = '', others = ''] = /^(.*?)(?:(?<=\p{Ll}{3})\. (\p{Lu}.*))?$/u.exec(plain[at] ?? '') ?? [];
  // "Key: value" as a subject reads as a trailer to tools that go line by line.
  const sentence = first.replace(/^summary: /i, '').replace(/^(\w+(?:-\w+)+) ?:(?!\/)/, '$1');
  return {
    subject: inert(sentence).replace(/[.:。：।۔\s]+$/, ''),
    rest: [others, ...lines.slice(at + 1)].join('\n').trim(),
  };
}

/** An account's last paragraph, where agents often put a caveat. It is kept wherever the account is cut. */
export function closingWords(markdown: string): string {
  const last =
    markdown
      .trimEnd()
      .split(/\n[ \t\r]*\n/)
      .at(-1) ?? '';
  const end = tailBytes(last, 600);
  if (end.includes('```')) return '';
  return end === last ? last : `…${end}`;
}

function describe(files: Change['files']): string {
  const [only] = files;
  if (!only || files.length > 1) return `Update ${plural(files.length, 'file')}`;
  return `${{ added: 'Add', modified: 'Update', deleted: 'Remove', renamed: 'Rename to' }[only.status]} ${only.path}`;
}

function shorten(text: string, room: number): string {
  if (text.length <= room) return text;
  const space = text.lastIndexOf(' ', room - 1);
  // A cut inside a joined emoji or a syllable would leave another one.
  const end = new Intl.Segmenter().segment(text).containing(space > room / 2 ? space : room - 1)?.index;
  return `${text.slice(0, end)}…`;
}

const wrap = (text: string): string[] =>
  (text.match(new RegExp(`\\S.{0,${width - 3}}(?= |$)|\\S{1,${width - 2}}`, 'gu')) ?? []).map(inert);

const quoted = (lines: string[]): string[] => lines.map((line) => `> ${line}`);

/** A line that git or a release tool could take for a trailer, a commit's header, a comment or the start of a patch. */
const actedOn =
  /^(?!(- )?[\p{L}\p{N}`"'(])|^(- )?([\w-]+(\(.*\))?!? ?:|BREAKING|diff -|From |This reverts|\(cherry picked)/iu;

/** About 2,000 characters of `markdown`, without its code blocks. */
function abridged(markdown: string): string {
  const text = markdown.slice(0, 8000).replace(/^ *```.*?(\n *```[^\n]*|(?!.))/gms, '');
  return text.length > 2000 || markdown.length > 8000 ? `${shorten(text, 1400)}\n\n${closingWords(markdown)}` : text;
}

/** Markdown as wrapped paragraphs. A paragraph with a line that could be acted on is quoted. */
const explanation = (markdown: string): string[][] =>
  abridged(markdown)
    .replace(/^#+ (.*)/gm, '\n$1\n')
    .replace(/\*\*(\S.*?)\*\*/g, '$1')
    .split(/\n\s*\n/)
    .map((paragraph) =>
      paragraph.split(/\n(?= *(?:[-*+|]|\d+\.) )/).flatMap((item) => wrap(inert(item.replace(/^ *[*+] /, '- ')))),
    )
    .map((lines) => (lines.some((line) => actedOn.test(line)) ? quoted(lines) : lines));
