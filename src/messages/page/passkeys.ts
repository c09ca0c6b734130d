import { html } from 'hono/html';
import { fingerprint } from '../../formats/ssh-signature.ts';
import type { Person } from '../../unit/packet.ts';
import { moment } from '../format.ts';
import { visible } from '../markdown/defuse.ts';
import { destructive, type Frame, type Html, hiddenFields, postForm, shell } from './shell.ts';

export const mostPasskeys = 20;
const longestName = 60;

/** A name as it is stored: on one line and bounded, or null if nothing is left. */
export const passkeyName = (typed: string): string | null =>
  [...typed.replace(/[\s\p{Cc}]+/gu, ' ').trim()].slice(0, longestName).join('') || null;

/** What a user agent says of its device. Android's also names Linux, and an iPhone's a Mac. */
export const deviceName = (userAgent: string): string =>
  ['iPhone', 'iPad', 'Android', 'Windows', 'Mac', 'Linux'].find((one) => userAgent.includes(one)) ?? 'Passkey';

/** Which of a person's keys a repository trusts. With none pinned at all, those on GitHub count. */
export type KeyRule = { repository: string; pinned: string[] | undefined };

type Passkey = { id: string; key: string; name: string | null; created_at: number };

type PasskeysContent = {
  frame: Frame;
  person: Person;
  passkeys: Passkey[];
  /** The signing keys on their account. */
  onGitHub: string[];
  rules: KeyRule[];
  addKeyUrl: string;
  /** The unit that they came to sign. */
  unit: string | undefined;
  /** The name to suggest for a new passkey. */
  device: string;
  /** They came to make one on this device. */
  wantsNew: boolean;
};

const copyable = (text: string, label: string): Html =>
  html`<pre class="wrap" tabindex="0">${text}</pre><p><button type="button" data-copy="${text}">${label}</button></p>`;

/** Where the key counts, and where it does not. With no repository to ask, GitHub's list decides. */
function standings({ rules, onGitHub }: PasskeysContent, key: string) {
  const all = rules.length > 0 ? rules : [{ repository: 'repositories that pin no keys', pinned: undefined }];
  return all.map((rule) => ({ ...rule, counts: (rule.pinned ?? onGitHub).includes(key) }));
}

const pathOf = ({ unit }: PasskeysContent, action: string) => `/passkeys/${action}${unit ? `?unit=${unit}` : ''}`;

const nameField = (id: string, label: string, value: string): Html =>
  html`<label for="${id}">${label}</label><input id="${id}" name="name" value="${value}" maxlength="${longestName}" autocomplete="off">`;

function passkeyCard(content: PasskeysContent, { id, key, name: given, created_at: createdAt }: Passkey): Html {
  const { frame, person, addKeyUrl } = content;
  const places = standings(content, key);
  const lacks = (pins: boolean) => places.some(({ counts, pinned }) => !counts && (pinned !== undefined) === pins);
  const lines = places.map(({ repository, pinned, counts }) =>
    counts
      ? html`<li><b class="good">✓ Counts</b> in ${repository}.</li>`
      : html`<li><b class="wait">Does not count yet</b> in ${repository}: ${pinned ? 'its policy pins keys, and not this one' : 'it is not a signing key on your GitHub account'}.</li>`,
  );
  const name = `key-${id.slice(0, 40)}`;
  const form = (action: string, body: Html) =>
    postForm(frame, pathOf(content, action), html`${hiddenFields({ credential: id })}${body}`);
  const removal = html`<p>This page then stops offering it. To revoke it, also delete it on GitHub and from each policy.</p>
    ${form('remove', html`<button class="danger">Remove this passkey</button>`)}`;
  return html`<section id="${name}" class="passkey"><h2>${visible(given ?? 'Passkey')}</h2>
      <p><small>Made ${moment(createdAt)}</small><br><code>${fingerprint(key)}</code></p>
      <ul id="${name}-standings" class="files standings">${lines}</ul>
      <details id="${name}-github" ${lacks(false) && 'open'}><summary>Add it to your GitHub account</summary>
        ${copyable(key, 'Copy the public key')}
        <p>Paste it into <a href="${addKeyUrl}" target="_blank">a new SSH key on GitHub</a>, with the key type <strong>Signing Key</strong>. This page notices by itself.</p>
      </details>
      <details id="${name}-policy" ${lacks(true) && 'open'}><summary>Pin it in a policy</summary>
        <p>Where a policy has <code>approval.keys</code>, only those keys count. Have this line added there, or the key added to your list:</p>
        ${copyable(`${person.login}: ["${key}"]`, 'Copy the line')}
      </details>
      <details id="${name}-rename"><summary>Rename it</summary>
        ${form('rename', html`${nameField(`${name}-name`, 'New name', given ?? '')}<button>Save the name</button>`)}
      </details>
      ${destructive(`${name}-remove`, 'Remove it', removal)}
    </section>`;
}

export function renderPasskeys(content: PasskeysContent): Html {
  const { frame, person, passkeys, unit, device, wantsNew } = content;
  const isOwed = passkeys.some(({ key }) => standings(content, key).some(({ counts }) => !counts));
  const first = passkeys.length === 0 || wantsNew;
  const [newest] = passkeys;
  const isReady = !first && newest && standings(content, newest.key)[0]?.counts;
  const make = postForm(
    frame,
    pathOf(content, 'add'),
    html`${nameField('new-name', 'Name of the new passkey', device)}
      <button class="${first && 'primary'}" id="make">${first ? 'Make a passkey' : 'Make another passkey'}</button>`,
    { user: { id: String(person.id), login: person.login }, credentials: passkeys.map(({ id }) => id) },
  );
  const parts = [passkeys.map((one) => passkeyCard(content, one)), html`<div id="new" class="passkey">${make}</div>`];
  const back = html`<p id="back" class="passkey"><a class="button ${isReady && 'primary'}" href="${frame.base}/units/${unit}">Back to unit ${unit}</a></p>`;
  return shell(
    frame,
    { title: 'Passkeys', live: isOwed ? { everyMs: 3000 } : undefined },
    html`<header class="narrow"><h1>Passkeys</h1>
        <p>A passkey signs as an SSH key does, with a fingerprint, your face or a PIN. Its private half never reaches this App. It counts once you add its public half to your GitHub account, or a policy pins it.</p></header>
      <main id="parts" class="narrow" data-live>${unit && back}${first ? parts.toReversed() : parts}</main>`,
  );
}
