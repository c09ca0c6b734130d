/** The part of the pages' script that keeps typed feedback in the browser, for its author and its unit alone. */
export const draftsScript = `
const { login } = document.body.dataset;
const ownDrafts = 'draft ' + login + ' ';
const draftKey = (id) => ownDrafts + location.pathname + ' ' + id;
function forgetDrafts(spared) {
  for (const key of Object.keys(localStorage)) if (key.startsWith('draft ') && !key.startsWith(spared)) localStorage.removeItem(key);
}

function fillDrafts(root) {
  if (!login) return;
  const sent = JSON.parse(localStorage[ownDrafts + 'sent'] ?? 'null');
  if (sent?.posted === posted && root.querySelector('.verdict.bad')) {
    localStorage[sent.key] ||= sent.text;
    localStorage.removeItem(ownDrafts + 'sent');
  }
  for (const one of all('form textarea', root)) {
    one.value = localStorage[draftKey(one.id)] ?? '';
    // Unfolding a rejection would leave it one tap away.
    if (one.value) one.closest('details:not(.destructive)')?.setAttribute('open', '');
  }
}

const posted = new URLSearchParams(location.search).get('posted');
if (login) {
  forgetDrafts(ownDrafts);
  // A draft that became a comment is set aside, and comes back if the App refuses the comment.
  const key = sessionStorage.sending;
  sessionStorage.removeItem('sending');
  if (posted && key && localStorage[key]) {
    localStorage[ownDrafts + 'sent'] = JSON.stringify({ posted, key, text: localStorage[key] });
    localStorage.removeItem(key);
  }
  fillDrafts(document);
  addEventListener('storage', () => fillDrafts(document));
  addEventListener('input', ({ target }) => {
    if (target.matches('textarea')) localStorage[draftKey(target.id)] = target.value;
  });
  addEventListener('submit', ({ target }) => {
    const field = target.querySelector('textarea');
    if (field) sessionStorage.sending = draftKey(field.id);
    if (target.action.endsWith('/sign-out')) forgetDrafts(null);
  });
}
`;
