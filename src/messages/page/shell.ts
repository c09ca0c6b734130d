import { html, raw } from 'hono/html';
import type { State } from '../../unit/state.ts';
import { states } from '../unit/status.ts';
import { pageScript } from './script.ts';
import { pageStyle } from './style.ts';

export type Html = ReturnType<typeof html>;

/** What every page knows of its surroundings. */
export type Frame = {
  /** The path under which the App is served: empty, or such as `/countersign`. */
  base: string;
  /** This page, or the one whose form was posted. */
  back: string;
  /** Null if sign-in is not set up. */
  signInUrl: string | null;
  account: { login: string; csrf: string } | null;
  /** The browser has the cookie of a session that is over. */
  expired?: boolean;
};

export const tones: Record<State, string> = {
  queued: 'busy',
  running: 'busy',
  blocked: 'wait',
  'awaiting-answer': 'wait',
  'awaiting-approval': 'wait',
  stale: 'wait',
  unverified: 'bad',
  'needs-review': 'bad',
  landed: 'good',
  'handed-over': 'wait',
  reported: 'good',
  rejected: 'idle',
  cancelled: 'idle',
  failed: 'bad',
};

export const stateBadge = (state: State): Html => html`<b class="state ${tones[state]}">${states[state].label}</b>`;

export const card = (id: string, heading: string, body: unknown): Html =>
  html`<section id="${id}"><h2>${heading}</h2>${body}</section>`;

export const hiddenFields = (fields: Record<string, string>): Html[] =>
  Object.entries(fields).map(([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`);

/** `ceremony` is what the script needs to ask for a passkey before the form is sent. */
export const postForm = ({ base, account }: Frame, path: string, body: unknown, ceremony?: object): Html =>
  html`<form method="post" action="${base}${path}" ${ceremony && html`data-passkey="${JSON.stringify(ceremony)}"`}>
    ${hiddenFields({ csrf: account?.csrf ?? '' })}${body}
    ${ceremony && html`<p class="problem" role="alert"></p><noscript><p>A passkey needs JavaScript, which is off.</p></noscript>`}
  </form>`;

/** Folds away what cannot be undone, so that it takes two taps, with or without scripts. */
export const destructive = (id: string, name: string, body: unknown): Html =>
  html`<details id="${id}" class="destructive"><summary>${name}</summary>${body}</details>`;

export const signInButton = ({ signInUrl }: Frame): Html | '' =>
  signInUrl ? html`<p><a class="button primary" href="${signInUrl}">Sign in with GitHub</a></p>` : '';

function accountLinks(frame: Frame, isRefusal = false): Html | '' {
  const { base, account, signInUrl } = frame;
  // A refusal has its own way on. After a link here, a second tap would meet "Sign out", which deletes drafts.
  if (!account && isRefusal) return '';
  const who = (text: unknown) => html`<span class="who soft">${text}</span>`;
  if (!account)
    return signInUrl ? html`${frame.expired && who('Your session has expired')}<a href="${signInUrl}">Sign in</a>` : '';
  return html`${who(html`Signed in as ${account.login}`)} <a href="${base}/passkeys">Passkeys</a>
    ${postForm(frame, '/sign-out', html`<button class="plain">Sign out</button>`)}`;
}

type PageOptions = {
  title: string;
  tone?: string;
  /** How often the script asks for news. `reload` stands in for it where scripts are off. */
  live?: { everyMs?: number; reload?: boolean; version?: string; subject?: string } | undefined;
  /** Whether a unit's page has the transcript and the cost. */
  hasDetails?: boolean;
  isRefusal?: boolean;
};

/** The script keeps the children of each element marked `data-live` up to date, by their ids. */
export const shell = (
  frame: Frame,
  { title, tone = 'idle', live, hasDetails, isRefusal }: PageOptions,
  body: Html,
): Html => html`<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    ${live?.reload && html`<noscript><meta http-equiv="refresh" content="5"></noscript>`}
    <title>${title} · Countersign</title>
    <link rel="icon" href="data:,">
    <style>${raw(pageStyle)}</style>
  </head>
  <body class="${tone}" data-every="${live?.everyMs}" data-version="${live?.version}" data-subject="${live?.subject}"
    data-login="${frame.account?.login}" data-details="${String(hasDetails ?? '')}" ${isRefusal && 'data-refusal'}>
    <nav><strong>${frame.signInUrl ? html`<a href="${frame.base}/">Countersign</a>` : 'Countersign'}</strong>${accountLinks(frame, isRefusal)}</nav>
    <p id="news" role="status"></p>
    ${body}
    <script>${raw(pageScript)}</script>
  </body>
</html>`;
