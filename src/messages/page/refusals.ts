import { html } from 'hono/html';
import { visible } from '../markdown/defuse.ts';
import { type Frame, type Html, shell, signInButton } from './shell.ts';

/** A heading, the cause with its remedy, and the way on. */
const refusals = {
  welcome: [
    'Review and sign',
    'Sign in to see what waits for your signature, and to sign it with a passkey.',
    'sign-in',
  ],
  'no-sign-in': [
    'Sign-in is not set up',
    "Open a unit's page from its check or comment on GitHub. For this page and for passkeys, the operator sets GITHUB_CLIENT_ID and GITHUB_CLIENT_SECRET.",
    null,
  ],
  invalid: [
    'No such page',
    "This link is incomplete or wrong, or it takes an account that can read the repository. Open the page from the unit's check or comment on GitHub.",
    'sign-in',
  ],
  expired: [
    'This link has expired',
    "The unit's check or comment on GitHub still has its summary, and the operator can run countersign show for the rest.",
    'sign-in',
  ],
  'signed-out': ['You are not signed in', 'Sign in, and you come back to this page. Nothing was changed.', 'sign-in'],
  'session-expired': [
    'Your session has expired',
    'A session lasts up to 8 hours. Sign in again, and you come back to this page. Nothing was changed.',
    'sign-in',
  ],
  revoked: ['GitHub has ended your session', 'It no longer accepts your sign-in. Nothing was changed.', 'again'],
  'sign-in-lost': [
    'This sign-in did not start here',
    'It took too long, began in another tab or browser, or cookies are blocked. Start again.',
    'again',
  ],
  'sign-in-declined': ['You are not signed in', 'You did not authorise the App on GitHub.', 'again'],
  'sign-in-refused': [
    'GitHub refused the sign-in',
    "Try again. If it keeps failing, ask the operator to check the App's client secret and callback URL. GitHub said:",
    'again',
  ],
  forged: [
    'That did not come from this page',
    'The form was from another site, or from an earlier session. Nothing was changed.',
    'back',
  ],
  'read-only': ['You cannot decide this', 'That takes write access to the repository. Nothing was posted.', 'back'],
  changed: [
    'The unit has changed',
    'What you decided on is no longer what waits, so nothing was posted. Read it again.',
    'back',
  ],
  replaced: [
    'This diff is gone',
    "The unit has another change by now, or its files are no longer kept. Reload the unit's page.",
    null,
  ],
  'unknown-passkey': [
    'That is not one of your passkeys',
    'Nothing was posted. Sign with a passkey that you made here, under this account.',
    'back',
  ],
  'too-many-passkeys': ['You have too many passkeys', 'Remove one that you no longer use, and try again.', 'back'],
  malformed: [
    'That could not be read',
    'The browser sent something other than this form or a P-256 passkey would. Nothing was changed. Try again, or use another browser.',
    'back',
  ],
  'no-feedback': [
    'Say what should change',
    'The agent needs your feedback to revise its work. Nothing was posted.',
    'back',
  ],
  'too-long': ['That is too long', 'Nothing was posted. Shorten the text, and send it again.', 'back'],
  'unknown-state': ['No such state', 'Choose one from the list on the home page.', null],
  'unknown-list': ['No such list', 'This link is incomplete or wrong. Start again from the home page.', null],
  'long-search': ['That search is too long', "Use your browser's Back button, and search for fewer words.", null],
  'not-posted': [
    'GitHub refused your comment',
    'The conversation may be locked, or your access may have changed.',
    'back',
  ],
  'maybe-posted': [
    'GitHub did not answer',
    'Your comment may or may not have been posted. Look on GitHub before you try again.',
    'back',
  ],
  github: ['GitHub is not answering', 'This needs GitHub, so try again in a minute.', 'back'],
  fault: [
    'This page cannot be shown now',
    "Try again in a minute. If it stays so, the operator's log has the cause.",
    'back',
  ],
} as const;

export type PageRefusal = keyof typeof refusals;

/** `typed` is the text of the form that was refused. */
export function renderRefusal(frame: Frame, why: PageRefusal, detail?: string, typed?: string): Html {
  const [title, text, way] = refusals[why];
  const signsIn = way === 'again' || (way === 'sign-in' && !frame.account);
  return shell(
    frame,
    { title, isRefusal: true },
    html`<main><header><h1>${title}</h1><p>${text} ${detail && html`<code>${visible(detail)}</code>`}</p></header>
      ${signsIn && signInButton(frame)}${way === 'back' && html`<p><a class="button" href="${frame.back}">Open the page again</a></p>`}
      ${
        typed &&
        html`<label for="typed">What you wrote<noscript>. Copy it before you go on: without JavaScript, only this page has it</noscript></label>
          <textarea id="typed" rows="8" readonly>${typed}</textarea>`
      }</main>`,
  );
}
