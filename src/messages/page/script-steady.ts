/** The part of the pages' script that keeps a live update from moving or swapping the buttons that are in sight. */
export const steadyScript = `
const partsWithButtons = () => all('#decide, .passkey');
const controlsOf = (part) => all('button, .button, textarea, summary', part).filter((one) => !one.closest('.outdated'));
const nameOf = (one) => one.dataset.copy ?? (one.matches('textarea') ? one.id : one.textContent);
const choicesOf = (part) => JSON.stringify([part.querySelector('[name=subject]')?.value, controlsOf(part).map(nameOf)]);
function isInSight(one) {
  const { top, bottom } = one.getBoundingClientRect();
  return bottom > 0 && top < innerHeight && !one.closest('details:not([open]) > :not(summary)');
}
const controlsInSight = () => partsWithButtons().flatMap((part) => controlsOf(part).filter(isInSight).map((one) => (
  { part, one, key: part.id + nameOf(one), top: one.getBoundingClientRect().top })));

// The way on goes below the buttons, where none has been.
function explain(part, text, label, href) {
  const make = (tag, fields) => Object.assign(document.createElement(tag), fields);
  const note = part.querySelector('.outdated') ?? part.appendChild(make('p', { className: 'outdated', role: 'status' }));
  if (note.textContent === text + label) return;
  note.replaceChildren(make('b', { className: 'wait', textContent: text }), make('a', { className: 'button primary', textContent: label, href }));
}

// A part whose choices have changed stays, with its buttons off, while they are in sight or its text has no other field.
function holdOutdated(next) {
  for (const part of partsWithButtons()) {
    const fresh = next.getElementById(part.id);
    const differs = !fresh || (controlsOf(fresh).length > 0 && choicesOf(fresh) !== choicesOf(part));
    const losesText = all('textarea', part).some(({ id, value }) => value && !next.getElementById(id));
    if (!losesText && !(differs && controlsOf(part).some(isInSight))) continue;
    // A correction is about nothing that waited, so it holds once the agent has finished too.
    const correction = !part.querySelector('[name=subject]')?.value && next.getElementById('revise-text') && part.querySelector('#revise-text');
    for (const button of all('button', part)) button.disabled = !correction || button.form !== correction.form;
    const address = new URL(location.href);
    address.hash = '';
    address.searchParams.delete('read');
    explain(part, 'This has changed since you read this page.', 'Read it from the top', address);
    fresh?.remove();
    const stub = part.cloneNode();
    const follower = all('#' + part.id + ' ~ *').map(({ id }) => next.getElementById(id)).find(Boolean);
    next.getElementById(part.parentNode.id).insertBefore(stub, follower ?? null);
    served.set(part.id, stub.outerHTML);
  }
}

// Returns what puts the controls that are in sight now back in their places.
function pinControls() {
  const before = controlsInSight();
  const boxes = before.map(({ part }) => [part.id, part.offsetHeight, part.getBoundingClientRect().top]);
  return () => {
    for (const [id, height] of boxes) document.getElementById(id).style.minHeight = height + 'px';
    const [first] = before;
    if (first) {
      const part = document.getElementById(first.part.id);
      const same = controlsOf(part).find((one) => part.id + nameOf(one) === first.key);
      const shift = () => (same ?? part).getBoundingClientRect().top - (same ? first.top : boxes[0][2]);
      // Scrolling stops at the page's ends, so the page grows there.
      document.body.style.minHeight = Math.max(0, scrollY + shift()) + innerHeight + 'px';
      scrollBy(0, shift());
      const { style } = part.parentNode;
      if (shift() < -1) style.paddingTop = (parseFloat(style.paddingTop) || 0) - shift() + 'px';
    }
    // A tap that was already on its way is not meant for a control that has only just appeared.
    for (const { part, key, top } of controlsInSight()) {
      if (before.some((one) => one.key === key && Math.abs(one.top - top) < 2)) continue;
      part.style.pointerEvents = 'none';
      setTimeout(() => part.style.removeProperty('pointer-events'), 1000);
    }
  };
}
`;
