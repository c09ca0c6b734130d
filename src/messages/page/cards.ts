import { html, raw } from 'hono/html';
import MarkdownIt from 'markdown-it';
import { KiB, limits } from '../../formats/limits.ts';
import { fingerprint } from '../../formats/ssh-signature.ts';
import { plural } from '../../formats/text.ts';
import type { UnitEvent } from '../../unit/events.ts';
import type { JournalEntry } from '../../unit/fold/fold.ts';
import { type CheckResult, failedSetupOf, type Manifest } from '../../unit/manifest.ts';
import { isLanding, statementLine } from '../../unit/statement.ts';
import type { UnitView } from '../../unit/view.ts';
import { moment, short } from '../format.ts';
import { uncoloured, visible } from '../markdown/defuse.ts';
import { words } from '../markdown/text.ts';
import { checkMark, checkVerdict, ciList } from '../unit/evidence.ts';
import { voidReasons } from '../unit/signing.ts';
import { card, type Html } from './shell.ts';
import { describeEvent } from './timeline.ts';

// Only the App's own Markdown comes here, in which foreign text is already escaped.
const renderer = new MarkdownIt({ html: true });
renderer.normalizeLinkText = (address) => address;

/** Zero-width spaces stop GitHub's mentions and emoji. Here they would only spoil what is copied. */
export const markdown = (text: string) => raw(renderer.render(text).replaceAll('\u200B', ''));

const output = (text: string, kind = ''): Html =>
  html`<pre class="${kind}" tabindex="0">${visible(uncoloured(text)).trimEnd() || '(no output)'}</pre>`;

/** A cut through a character leaves up to three bytes unused. */
const cutNote = (printed: string): Html | false =>
  Buffer.byteLength(printed) > limits.printedBytes - 4 &&
  html`<p><b class="wait">The start of its output is cut.</b> Only the last ${limits.printedBytes / KiB} KiB are kept.</p>`;

/** A failure is told at the end, so that is in sight first. */
const printedEnd = (printed: string): Html => html`${cutNote(printed)}${output(printed, 'tail')}`;

/** Empty if a check shows the same output. */
export function failureOutput({ failure, checks }: Manifest): Html | '' {
  const printed = failure?.output ?? '';
  return !printed.trim() || checks.some((check) => check.output === printed) ? '' : printedEnd(printed);
}

export function setupOutput(manifest: Manifest): Html | '' {
  const printed = failedSetupOf(manifest)?.output ?? '';
  return printed.trim() ? printedEnd(printed) : '';
}

export function failureCard({ unit: { manifest } }: UnitView): Html | '' {
  if (!manifest) return '';
  const [setup, own] = [setupOutput(manifest), failureOutput(manifest)];
  return html`${setup && card('setup', 'The end of the output of setup', setup)}${own && card('failure', 'The end of the output', own)}`;
}

/** The names for which a concern, a fact or a note gives only a count. Empty if there are none. */
export function wholeLists({ wholeLists = [], notes }: Manifest, withNotes: boolean, prefix = ''): Html | '' {
  const lists = wholeLists
    .filter(({ sentence }) => withNotes || !notes.includes(sentence))
    .map(
      ({ sentence, names, count }, index) =>
        html`<details id="${prefix}list-${index}"><summary>${raw(renderer.renderInline(words(sentence, 2 * KiB)))}</summary>
          ${names.length < count && html`<p>The first ${names.length} of ${count} are kept.</p>`}${output(names.join('\n'), 'wrap')}</details>`,
    );
  return lists.length > 0 ? html`${lists}` : '';
}

const checkTones = { passed: 'good', failed: 'bad', skipped: 'soft' };

export function checkRow(check: CheckResult, id: string): Html {
  const status = check.skipped ? 'skipped' : check.passed ? 'passed' : 'failed';
  const unnamed = check.failing ? (check.tests?.failed ?? 0) - check.failing.length : 0;
  return html`<details id="${id}-${status}" ${status === 'failed' ? 'open' : ''}>
    <summary><b class="${checkTones[status]}">${checkMark(check)} ${check.name}</b> ${checkVerdict(check)}</summary>
    ${(check.failing ?? []).map(({ name, message }) => html`<p><b class="bad">Failed:</b> ${visible(name)}</p>${output(message)}`)}${unnamed > 0 && html`<p>${plural(unnamed, 'other failed test is', 'other failed tests are')} not kept by name. To see all, run this on the commit:</p>`}${output(`${check.dir ? `${check.dir} ` : ''}$ ${check.command}`, 'wrap')}${check.skipped ? '' : printedEnd(check.output)}
  </details>`;
}

/** `prefix` keeps apart the ids of several commits on one page. */
export const checkRows = (view: UnitView, prefix = ''): Html =>
  html`${view.unit.manifest?.checks.map((check, index) => checkRow(check, `${prefix}check-${index}`))}${markdown(ciList(view))}`;

export const checksCard = (view: UnitView): Html | '' =>
  view.unit.manifest?.checks.length ? card('checks', 'Checks', checkRows(view)) : '';

const mostEvents = 500;

export function timelineCard({ unit }: UnitView, entries: readonly JournalEntry<UnitEvent>[]): Html {
  const lines = entries.flatMap(({ at, event }) => {
    const text = describeEvent(event, unit.feedback);
    return text ? [{ text, time: new Date(at).toISOString() }] : [];
  });
  // A receipt does not say what it is for, so no single event describes this.
  const landedAt = unit.state === 'landed' && unit.endedAt;
  if (landedAt) lines.push({ text: unit.terms.adopts ? 'Adopted' : 'Landed', time: new Date(landedAt).toISOString() });
  lines.sort((a, b) => a.time.localeCompare(b.time));
  const rows = lines.slice(-mostEvents).map(({ text, time }, index, all) => {
    const sameDay = all[index - 1]?.time.slice(0, 10) === time.slice(0, 10);
    const label = sameDay ? time.slice(11, 19) : `${time.slice(0, 19).replace('T', ' ')} UTC`;
    return html`<li><time datetime="${time}">${label}</time>${text}</li>`;
  });
  const earlier = lines.length - rows.length;
  return card(
    'timeline',
    'Timeline',
    html`${earlier > 0 && html`<p class="soft">After ${plural(earlier, 'earlier event')}:</p>`}<ol class="timeline">${rows}</ol>`,
  );
}

export function signaturesCard({ unit }: UnitView): Html | '' {
  const rows = unit.acceptedApprovals.map(({ approval, statement }, index) => {
    const { by, at, signature } = approval;
    const about = isLanding(statement)
      ? html`<code>${short(statement.candidate)}</code>`
      : statement.action === 'act'
        ? 'an action'
        : `the decision to ${statement.decision}`;
    const voided = unit.voided.find((one) => one.approval === approval);
    const counts = unit.approvals.includes(approval);
    const fate = voided
      ? `No longer counts: ${voidReasons[voided.reason]}.`
      : !counts && 'Its statement is no longer current.';
    return html`<div class="signature">
      <b class="${counts ? 'good' : 'idle'}">${counts && '✓ '}${by.login}</b> ${signature ? 'signed' : 'approved, unsigned,'} ${about}
      <small>${moment(at)}</small>${fate && html`<small>${fate}</small>`}
      ${
        signature &&
        html`<details id="signature-${index}"><summary class="soft">Key, statement and signature</summary>
          <pre class="wrap">${fingerprint(signature.key)}</pre>
          <pre class="wrap" tabindex="0">${statementLine(statement)}</pre>${output(signature.armoured)}
        </details>`
      }
    </div>`;
  });
  return rows.length === 0 ? '' : card('signatures', 'Signatures', rows);
}
