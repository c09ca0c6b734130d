import { html, raw } from 'hono/html';
import MarkdownIt from 'markdown-it';
import { digestOf } from '../../formats/json.ts';
import { plural } from '../../formats/text.ts';
import { changesFiles } from '../../policy/schema.ts';
import { takesFeedback } from '../../unit/fold/feedback.ts';
import { canHaveSuccessor } from '../../unit/fold/successors.ts';
import type { Person } from '../../unit/packet.ts';
import { isFinal, openQuestion, type Unit, wouldBar } from '../../unit/state.ts';
import { isLanding, type Statement, statementLine } from '../../unit/statement.ts';
import { short, targetUrl } from '../format.ts';
import { visible } from '../markdown/defuse.ts';
import { changedNothing } from '../unit/revision.ts';
import { setback } from '../unit/setback.ts';
import { unsignedApproval } from '../unit/signing.ts';
import { isWorking, needsSignature, storyOf } from '../unit/story.ts';
import { markdown } from './cards.ts';
import { type UnitPlace, unitPath } from './change.ts';
import { card, destructive, type Html, hiddenFields, postForm, signInButton } from './shell.ts';

/** What became of a comment that was posted from the page. `reply` is the App's, in Markdown. */
export type Verdict =
  { verdict: 'pending' | 'overdue' | 'counted' | 'lapsed' | 'done' } | { verdict: 'refused'; reply: string };

const obstacles = {
  'not-reviewer': "You are not among this unit's reviewers, so your signature would not count.",
  self: 'You asked for this unit or its revision, and the policy wants someone else to sign it.',
  twice: 'You have approved this already.',
  'no-passkey': 'To sign here, make a passkey first. You do that once.',
  untrusted: 'None of your passkeys counts in this repository yet.',
  'keys-changed': "The policy's keys for you have changed. The App is bringing this unit up to date.",
};

const remedies: Partial<Record<keyof typeof obstacles, string>> = {
  'no-passkey': 'Set up a passkey',
  untrusted: 'See what your passkey needs',
};

/** `challenges` go with the unit's statements, and `credentials` are the passkeys that would count. */
export type Signing = { obstacle: keyof typeof obstacles } | { credentials: string[]; challenges: string[] };

/** What a signature on a stack would come to for a covered unit that has not landed. With no obstacle, it would count. */
export type CoveredStanding = { unit: string; obstacle: keyof typeof obstacles | null };

const obstaclesBeneath: Record<keyof typeof obstacles, string> = {
  'not-reviewer': 'you are not among its reviewers',
  self: 'you asked for it or its revision',
  twice: 'you have approved it already',
  'no-passkey': 'you have no passkey',
  untrusted: 'its policy trusts none of your passkeys',
  'keys-changed': "its policy's keys for you have just changed",
};

/** Someone who is signed in, as GitHub describes them to a unit's page. */
export type Reviewer =
  | { access: 'unconfirmed' | 'revoked' | 'read-only' }
  | { access: 'write'; person: Person; verdict: Verdict | null; signing: Signing | null; beneath?: CoveredStanding[] };

/** False for someone who is known to have no signature to give, whatever key they get. */
export function mightSign(reviewer: Reviewer | null): boolean {
  if (reviewer?.access !== 'write') return reviewer?.access !== 'read-only';
  const { signing } = reviewer;
  return signing !== null && (!('obstacle' in signing) || signing.obstacle in remedies);
}

export const mostFeedback = 20_000;

/** Names what waits for a signature or an answer, and is empty if nothing does. A renewed statement keeps its name. */
export function decisionSubject(unit: Unit): string {
  const { statements, attempts } = unit;
  if (openQuestion(unit)) return `question-${attempts}`;
  return statements.length === 0
    ? ''
    : digestOf(statements.map(({ nonce: _nonce, expires: _expires, ...subject }) => subject));
}

// Anyone with write access can edit the App's comments, so one that is read back may hold anything.
const replyRenderer = new MarkdownIt().disable('image');

function verdictNote({ view }: UnitPlace, verdict: Verdict): Html {
  const note = (tone: string, heading: string, text: unknown) =>
    html`<div class="verdict ${tone}" role="status"><b>${heading}</b> ${text}</div>`;
  const now = `${storyOf(view).title}.`;
  switch (verdict.verdict) {
    case 'pending':
      return note('busy', 'Your comment is posted.', 'Waiting for the App to answer…');
    case 'overdue':
      return note(
        'wait',
        'The App has not answered yet.',
        html`Its verdict will be here and <a href="${targetUrl(view)}">on GitHub</a>.`,
      );
    case 'counted':
      return note('good', 'Your approval counted.', now);
    case 'lapsed':
      return note('wait', 'Your approval no longer counts.', now);
    case 'done':
      // The Sign button is just below, and would seem to be for the revised change.
      if (needsSignature(view) && setback(view.unit))
        return html`<div class="verdict bad" role="status">${markdown(setback(view.unit))}</div>`;
      if (changedNothing(view.unit) && !view.unit.ending) return note('wait', 'The revision changed nothing.', now);
      if (['unverified', 'failed'].includes(view.unit.state)) return note('bad', 'That gave nothing to sign.', now);
      return note('good', 'The App has done as you said.', now);
    case 'refused':
      return note('bad', 'The App refused.', raw(replyRenderer.render(visible(verdict.reply))));
  }
}

const decisions = { replan: 'Sign: go on under a new name', abort: 'Sign: fail the unit' };

const signLabel = (statement: Statement, beneath: number): string =>
  statement.action === 'adopt'
    ? `Sign: adopt ${plural(statement.commits.length, 'commit')}`
    : isLanding(statement)
      ? `Sign ${short(statement.candidate)}${beneath > 0 ? ` and the ${plural(beneath, 'commit')} beneath it` : ''}`
      : statement.action === 'resolve'
        ? decisions[statement.decision]
        : 'Sign this action';

const decisionForm = (place: UnitPlace, fields: Record<string, string>, body: Html, ceremony?: object): Html =>
  postForm(
    place.frame,
    unitPath(place, '/decide'),
    html`${hiddenFields({ ...fields, subject: decisionSubject(place.view.unit) })}${body}`,
    ceremony,
  );

/** For which covered units the signature would not count, or, if it would not for this one, where it would. */
function stackNote({ frame }: UnitPlace, signing: Signing, beneath: CoveredStanding[] = []): Html | '' {
  const named = (unit: string) => html`<a href="${frame.base}/units/${unit}">unit ${unit}</a>`;
  const uncounted = beneath.flatMap(({ unit, obstacle }) =>
    obstacle && !(obstacle in remedies && 'obstacle' in signing)
      ? [html`<li>${named(unit)}: ${obstaclesBeneath[obstacle]}.</li>`]
      : [],
  );
  const highest = 'obstacle' in signing && beneath.findLast(({ obstacle }) => !obstacle);
  return html`${
    uncounted.length > 0 &&
    html`<p><b class="wait">Your signature would not count for:</b></p><ul id="uncounted">${uncounted}</ul>
      <p>A commit lands only once it and all beneath it have their own signatures.</p>`
  }${highest && html`<p>You can sign ${named(highest.unit)}, which is beneath this one.</p>`}`;
}

function signForms(place: UnitPlace, signing: Signing): Html {
  const { frame, view } = place;
  const unsigned =
    unsignedApproval(view) &&
    decisionForm(place, { verb: 'approve' }, html`<button>Approve without a signature</button>`);
  if ('obstacle' in signing) {
    const remedy = remedies[signing.obstacle];
    return html`<p>${obstacles[signing.obstacle]}</p>
      ${remedy && html`<p><a class="button primary" href="${frame.base}/passkeys?unit=${view.unit.id}">${remedy}</a></p>${unsigned}`}`;
  }
  const { credentials, challenges } = signing;
  const forms = view.unit.statements.map((statement, index) => {
    const form = decisionForm(
      place,
      { verb: 'sign', nonce: statement.nonce },
      html`<button class="primary" id="sign-${index}">${signLabel(statement, view.beneath?.filter(({ landed }) => !landed).length ?? 0)}</button>`,
      { credentials, challenge: challenges[index] },
    );
    const aborts = statement.action === 'resolve' && statement.decision === 'abort';
    return aborts
      ? destructive('abort', 'Fail the unit', [html`<p>The unit ends, and nothing lands.</p>`, form])
      : form;
  });
  return html`${forms}
    <p><a class="new-device" href="${frame.base}/passkeys?unit=${view.unit.id}&amp;new=1">No passkey on this device? Make one</a></p>${unsigned}
    <details id="statements"><summary>What your passkey signs</summary>
      ${view.unit.statements.map((statement) => html`<pre class="wrap" tabindex="0">${statementLine(statement)}</pre>`)}</details>`;
}

/** An answer, a correction and a request for changes share their field's id, so a draft outlasts a change of state. */
const textForm = (place: UnitPlace, verb: 'revise' | 'reject', label: string, button: string, tone = ''): Html =>
  decisionForm(
    place,
    { verb },
    html`<label for="${verb}-text">${label}</label>
      <textarea id="${verb}-text" name="text" rows="4" autocomplete="off" maxlength="${mostFeedback}" ${verb === 'revise' && 'required'}></textarea>
      <button class="${verb === 'reject' ? 'danger' : tone}">${button}</button>`,
  );

function otherForms(place: UnitPlace, person: Person): Html {
  const { unit, packet } = place.view;
  const { approval, profile } = packet.policy.rules;
  const price = wouldBar(unit, approval, person) ? ' Someone else must then sign the result.' : '';
  const withText = (verb: 'revise' | 'reject', name: string, label: string, button: string) =>
    verb === 'reject'
      ? destructive(verb, name, textForm(place, verb, label, button))
      : html`<details id="${verb}"><summary>${name}</summary>${textForm(place, verb, label, button)}</details>`;
  const confirmation = html`<p>The unit ends, and nothing lands.</p><button class="danger">Yes, cancel it</button>`;
  const cancel = destructive('cancel', 'Cancel this unit', decisionForm(place, { verb: 'cancel' }, confirmation));
  const question = openQuestion(unit);
  if (question?.kind === 'plan') {
    const assent = html`<p>Work begins once you agree.${price}</p><button class="primary">Go ahead with this plan</button>`;
    return html`${decisionForm(place, { verb: 'revise', text: 'Yes, go ahead with this plan.' }, assent)}
      ${textForm(place, 'revise', 'Or say what should be different.', 'Send to the agent')}${cancel}`;
  }
  if (question)
    return html`${textForm(place, 'revise', `What should the agent know?${price}`, 'Send the answer', 'primary')}${cancel}`;
  const correct =
    changesFiles(profile) &&
    takesFeedback(unit) &&
    withText(
      'revise',
      'Correct the agent',
      `It stops, keeps its work, and goes on with your words.${price}`,
      'Send to the agent',
    );
  if (isWorking(unit)) return html`${correct}${cancel}`;
  return html`${unit.state === 'blocked' && correct}
    ${canHaveSuccessor(unit) && !packet.adopts && withText('revise', 'Request changes', `What should the agent change?${price}`, 'Send to the agent')}
    ${
      unit.state === 'blocked'
        ? withText('reject', 'Reject', 'Why? The agent is told, and goes on.', 'Reject this action')
        : withText('reject', 'Reject', 'Why? You may leave this empty.', 'Reject this unit')
    }`;
}

const withoutButtons = {
  unconfirmed: 'GitHub is not answering, and every decision goes through it. The buttons come back when it does.',
  revoked: 'GitHub no longer accepts your sign-in.',
  'read-only': 'Deciding takes write access to this repository, which your account does not have.',
};

/** `changed` means that the reader began with something else to sign than what waits now. */
export function decideCard(place: UnitPlace, reviewer: Reviewer | null, changed: boolean): Html | '' {
  const { frame, view } = place;
  const isOver = isFinal(view.unit.state) || view.unit.ending !== null;
  const asks = openQuestion(view.unit) !== undefined;
  const decide = (body: Html) => card('decide', asks ? 'Your answer' : 'Your decision', body);
  if (reviewer?.access !== 'write') {
    if (!frame.signInUrl || !(asks || needsSignature(view))) return '';
    const text = reviewer
      ? withoutButtons[reviewer.access]
      : asks
        ? 'Sign in to answer here.'
        : 'Sign in to sign this with a passkey, request changes or reject it.';
    return decide(
      html`<p>${frame.expired && 'Your session has expired. '}${text}</p>${(!reviewer || reviewer.access === 'revoked') && signInButton(frame)}`,
    );
  }
  const { verdict, signing } = reviewer;
  const note = verdict && verdictNote(place, verdict);
  if (isOver || verdict?.verdict === 'pending') return note ? decide(note) : '';
  if (changed && signing) {
    return decide(html`${note}<p><b class="wait">What waits for a signature has changed since you read this page.</b></p>
      <p><a class="button primary" href="${frame.base}${unitPath(place)}">Read it from the top</a></p>`);
  }
  return decide(html`${note}${signing && [stackNote(place, signing, reviewer.beneath), signForms(place, signing)]}${otherForms(place, reviewer.person)}
    <p><small>Each button posts a comment on GitHub, as ${frame.account?.login}.</small></p>`);
}
