/** The part of the pages' script that takes a page away from a reader who may no longer see it. */
export const accessScript = `
let hasLeft = 'refusal' in document.body.dataset;

// Replaces the whole page with what the server answers now, or with nothing. Drafts stay in the browser's storage.
function leave(next) {
  const keepsDraft = all('textarea').some(({ id }) => localStorage[draftKey(id)]);
  hasLeft = true;
  document.title = next?.title ?? 'Countersign';
  const notes = [!next && 'This page could not confirm your access. Reload it.', keepsDraft && 'What you typed is kept.'];
  const note = Object.assign(document.createElement('p'), { role: 'alert', textContent: notes.filter(Boolean).join(' ') });
  const body = next?.body ?? document.createElement('body');
  body.append(note);
  document.body.replaceWith(body);
  // Only a new load gives a whole page its script.
  if (next && !('refusal' in body.dataset)) location.reload();
}

function hasLostAccess({ status }, { body: { dataset } }) {
  const { every, details } = document.body.dataset;
  const losesDetails = !every && details === 'true' && dataset.details === 'false';
  return status < 500 && (dataset.login !== login || 'refusal' in dataset || losesDetails);
}

// The page stays out of sight until the server has confirmed that it may still be shown.
const { style: rootStyle } = document.documentElement;
async function confirmAccess() {
  rootStyle.visibility = 'hidden';
  if (!hasLeft) await look().catch(() => leave());
  rootStyle.visibility = '';
}
addEventListener('pagehide', ({ persisted }) => { if (persisted) rootStyle.visibility = 'hidden'; });
addEventListener('pageshow', ({ persisted }) => persisted && confirmAccess());
document.addEventListener('visibilitychange', () => refresh());

// Each page that loads tells the other tabs who is signed in now.
const tabs = new BroadcastChannel('login');
tabs.postMessage(login);
tabs.onmessage = ({ data }) => login && data !== login && confirmAccess();
`;
