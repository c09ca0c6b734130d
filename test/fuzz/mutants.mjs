import fc from 'fast-check';

const troubles = [
  '\n',
  '\r',
  '\r\n',
  '\t',
  ' ',
  '\0',
  '\x1b[',
  '\u200b',
  '\u202e',
  '\ufeff',
  '\ud83d',
  '🙂',
  'é',
  '\\',
  '"',
];

/** One of `samples` after some edits: cuts, copies, and insertions of `words`, of troublesome characters or of anything. */
export function mutantsOf(samples, words) {
  const piece = fc.oneof(
    fc.constantFrom(...words),
    fc.constantFrom(...words, ...troubles),
    fc.string({ unit: 'binary', maxLength: 4 }),
  );
  const edit = fc.record({
    at: fc.nat(1_000_000),
    cut: fc.oneof(fc.constant(0), fc.nat(40)),
    copyFrom: fc.option(fc.nat(1_000_000), { freq: 2 }),
    pieces: fc.array(piece, { maxLength: 3 }),
    // Now and then a long run, which is what makes a parser slow.
    times: fc.oneof(
      { weight: 60, arbitrary: fc.constant(1) },
      { weight: 1, arbitrary: fc.integer({ min: 2, max: 20_000 }) },
    ),
  });
  const apply = (text, { at, cut, copyFrom, pieces, times }) => {
    const place = at % (text.length + 1);
    const copied = copyFrom === null || pieces.length > 0 ? '' : text.slice(copyFrom % (text.length + 1)).slice(0, 200);
    return `${text.slice(0, place)}${(copied + pieces.join('')).repeat(times)}${text.slice(place + cut)}`.slice(
      0,
      262_144,
    );
  };
  return fc
    .tuple(fc.constantFrom(...samples), fc.array(edit, { maxLength: 6 }))
    .map(([text, edits]) => edits.reduce(apply, text));
}

const oddValues = [null, true, false, 0, -1, 0.5, 2 ** 53, 1e308, '', 'x', '\ud800', [], [null], {}, { type: 'text' }];

/** JSON Lines that stay JSON, with values replaced or dropped, and lines repeated or left out. */
export function mutantLinesOf(text) {
  const edit = fc.record({
    line: fc.nat(),
    path: fc.array(fc.nat(), { maxLength: 5 }),
    value: fc.constantFrom(undefined, ...oddValues),
  });
  const replaced = (node, [step, ...rest], value) => {
    const keys = Object.keys(typeof node === 'object' && node !== null ? node : {});
    if (step === undefined || keys.length === 0) return value;
    const key = keys[step % keys.length];
    return Object.assign(Array.isArray(node) ? [...node] : { ...node }, { [key]: replaced(node[key], rest, value) });
  };
  const apply = (events, { line, path, value }) => {
    const at = line % events.length;
    if (path.length > 0) return events.with(at, replaced(events[at], path, value) ?? null);
    return value || events.length === 1 ? [...events, events[at]] : events.toSpliced(at, 1);
  };
  const events = text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  return fc.array(edit, { maxLength: 4 }).map((edits) =>
    edits
      .reduce(apply, events)
      .map((event) => `${JSON.stringify(event)}\n`)
      .join(''),
  );
}
