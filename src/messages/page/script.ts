import { accessScript } from './script-access.ts';
import { draftsScript } from './script-drafts.ts';
import { steadyScript } from './script-steady.ts';

/** The pages' whole script. It updates a page in place, loads diffs, copies text, and asks for passkeys. */
export const pageScript = `{
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const news = document.getElementById('news');
const parse = async (reply) => new DOMParser().parseFromString(await reply.text(), 'text/html');

// Only the parts that the server renders differently are replaced, and each keeps what its reader did to it.
const served = new Map(all('[data-live] > *').map((part) => [part.id, part.outerHTML]));
let read = document.body.dataset.subject;
let busy = false;
${draftsScript}${steadyScript}${accessScript}
function replace(old, part) {
  for (const one of all('details[id]', part)) one.open = document.getElementById(one.id)?.open ?? one.open;
  if (old && choicesOf(old) !== choicesOf(part)) for (const one of all('.destructive', part)) one.open = false;
  for (const one of all('input[id]', part)) one.value = document.getElementById(one.id)?.value ?? one.value;
  for (const one of all('.standings', part)) one.style.minHeight = document.getElementById(one.id)?.offsetHeight + 'px';
  fillDrafts(part);
  const { selectionStart, selectionEnd } = document.activeElement;
  const box = old?.querySelector('.scroll');
  const scrolled = box?.scrollTop;
  const focused = old?.contains(document.activeElement) && document.activeElement.id;
  for (const { parentNode: { parentNode: file } } of all('details[id] > p > a.load', part)) {
    const loaded = document.getElementById(file.id);
    if (loaded?.querySelector('.diff')) file.replaceWith(loaded);
  }
  old?.replaceWith(part);
  if (scrolled) part.querySelector('.scroll')?.scrollTo(0, scrolled);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  if (focused && selectionEnd) document.activeElement.setSelectionRange?.(selectionStart, selectionEnd);
  return part;
}

function update(next) {
  const restoreControls = pinControls();
  holdOutdated(next);
  const inSight = all('main > *, aside > *').filter((part) => part.getBoundingClientRect().bottom > 0);
  const mark = inSight.find((part) => part.matches(':target') && part.getBoundingClientRect().top < innerHeight) ?? inSight[0];
  const top = mark?.getBoundingClientRect().top;
  const wasScrolled = scrollY > 0;
  for (const fresh of all('[data-live]', next)) {
    const parent = document.getElementById(fresh.id);
    const parts = [...fresh.children];
    for (const old of [...parent.children]) if (!parts.some(({ id }) => id === old.id)) old.remove();
    parts.forEach((part, index) => {
      const old = document.getElementById(part.id);
      const text = part.outerHTML;
      const current = old && served.get(part.id) === text ? old : replace(old, part);
      served.set(part.id, text);
      if (parent.children[index] !== current) parent.insertBefore(current, parent.children[index] ?? null);
    });
  }
  countFolded();
  const kept = mark && document.getElementById(mark.id);
  if (kept && wasScrolled) scrollBy(0, kept.getBoundingClientRect().top - top);
  restoreControls();
  news.className = 'unseen';
  if (document.title !== next.title) news.textContent = document.title = next.title;
  document.body.className = next.body.className;
  Object.assign(document.body.dataset, next.body.dataset);
  read ||= next.body.dataset.subject;
}

// Asks for this page again. Returns null if the reader may no longer see it, and has no 'next' if nothing is new.
async function look() {
  const isHeldOutOfSight = all(':has(> .outdated)').some((part) => !controlsOf(part).some(isInSight));
  const headers = { 'x-shown': (!isHeldOutOfSight && document.body.dataset.version) || 'none', 'x-read': read };
  const reply = await fetch(location.href, { headers, signal: AbortSignal.timeout(30000) });
  const next = reply.status !== 204 && (await parse(reply));
  // A proxy's own page says nothing about access.
  if (next && !('login' in next.body.dataset)) throw new Error();
  if (!hasLeft && next && hasLostAccess(reply, next)) leave(next);
  if (hasLeft) return null;
  if (!reply.ok) throw new Error();
  // A sign-in in another tab has begun a new session.
  if (next && login) for (const field of all('[name=csrf]')) field.value = next.querySelector('[name=csrf]').value;
  if (news.className === 'warning') Object.assign(news, { className: '', textContent: '' });
  return { next };
}

// A page that does not update itself still asks, to learn that its reader's access has ended.
async function refresh() {
  if (document.hidden || busy || hasLeft) return;
  try {
    const found = await look();
    if (found?.next && !busy && document.body.dataset.every) update(found.next);
  } catch {
    if (!document.body.dataset.every) return;
    Object.assign(news, { className: 'warning', textContent: 'This page may be out of date. Reload it to see why.' });
  }
}
const schedule = () => setTimeout(() => refresh().then(schedule), Number(document.body.dataset.every) || 30000);
schedule();

// What the reader opened or folded is kept for this tab. A decision's confirmation always starts folded.
const foldKey = (one) => 'open ' + location.pathname + '#' + one.id;
try {
  for (const one of all('details[id]:not(#decide *, .passkey *)')) one.open = JSON.parse(sessionStorage[foldKey(one)] ?? one.open);
} catch {}

const filesBeside = (part) => all(':scope > details.file', part.parentNode);
const lanes = Array(4).fill(Promise.resolve());
async function loadDiff(file) {
  const link = file.open && file.querySelector(':scope > p > a.load');
  if (!link) return;
  const diff = await fetch(link.href).then(parse).then((page) => page.getElementById('diff'), () => null);
  if (diff && link.isConnected) link.parentNode.replaceWith(...diff.children);
  else link.textContent = 'It did not load. Open it to see why.';
}
const queueDiff = (file) => lanes.push(lanes.shift().then(() => loadDiff(file)));

let counting;
function countFolded() {
  for (const line of all('.folds')) {
    const files = filesBeside(line);
    const { length } = files.filter(({ open }) => !open);
    line.lastChild.textContent = length ? length + ' of ' + files.length + ' diffs ' + (length > 1 ? 'are' : 'is') + ' folded.' : '';
  }
}

addEventListener('toggle', ({ target }) => {
  queueDiff(target);
  clearTimeout(counting);
  counting = setTimeout(countFolded);
  try { sessionStorage[foldKey(target)] = target.open; } catch {}
}, true);

addEventListener('click', async ({ target }) => {
  const file = target.closest('.files a');
  if (file) document.getElementById(file.hash.slice(1)).open = true;
  if (target.dataset.files) for (const one of filesBeside(target.parentNode)) one.open = target.dataset.files === 'open';
  if (!target.dataset.copy) return;
  await navigator.clipboard.writeText(target.dataset.copy);
  target.textContent = 'Copied';
});

const bytes = (text) => Uint8Array.from(atob(text.replaceAll('-', '+').replaceAll('_', '/')), (one) => one.charCodeAt(0));
const base64 = (buffer) => btoa(String.fromCharCode(...new Uint8Array(buffer)));

async function ask({ challenge, credentials, user }) {
  const known = credentials.map((id) => ({ type: 'public-key', id: bytes(id) }));
  if (!user) {
    const publicKey = { challenge: bytes(challenge), allowCredentials: known, userVerification: 'required' };
    const { id, response } = await navigator.credentials.get({ publicKey });
    const { authenticatorData, clientDataJSON, signature } = response;
    return { credential: id, authenticatorData: base64(authenticatorData), clientData: base64(clientDataJSON), signature: base64(signature) };
  }
  const { id, response } = await navigator.credentials.create({ publicKey: {
    challenge: crypto.getRandomValues(new Uint8Array(32)),
    rp: { name: 'Countersign' },
    user: { id: new TextEncoder().encode(user.id), name: user.login, displayName: user.login },
    pubKeyCredParams: [{ type: 'public-key', alg: -7 }],
    authenticatorSelection: { residentKey: 'preferred', userVerification: 'required' },
    excludeCredentials: known,
  } });
  return { credential: id, attestationObject: base64(response.attestationObject) };
}

const problems = {
  NotAllowedError: 'No passkey answered, or it could not verify you. Nothing was sent. Try again on a device with a screen lock or PIN.',
  InvalidStateError: 'This device already holds one of your passkeys. To replace it, remove it here first.',
  SecurityError: 'Passkeys need a host name and HTTPS. Ask the operator to set COUNTERSIGN_PUBLIC_URL to such an address.',
};

addEventListener('pageshow', () => { busy = false; });
addEventListener('submit', async (event) => {
  const form = event.target;
  if (busy) return event.preventDefault();
  busy = true;
  setTimeout(() => { busy = false; }, form.dataset.passkey ? 300000 : 15000);
  if (!form.dataset.passkey) return;
  event.preventDefault();
  try {
    // Nobody should touch a passkey for a session that is over. Any other failure is for the form's reply to explain.
    if (!(await look().catch(() => true))) return void (busy = false);
    for (const [name, value] of Object.entries(await ask(JSON.parse(form.dataset.passkey)))) {
      const field = form.elements[name] ?? form.appendChild(document.createElement('input'));
      Object.assign(field, { type: 'hidden', name, value });
    }
    form.submit();
  } catch (error) {
    busy = false;
    const problem = problems[isSecureContext ? error.name : 'SecurityError'];
    form.querySelector('.problem').textContent = problem ?? 'This browser could not use a passkey: ' + error.message;
  }
});
}`;
