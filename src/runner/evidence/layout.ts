const strings = /"""[\s\S]*?"""|'{3}[\s\S]*?'{3}|`(?:[^`\\]|\\[\s\S])*`?|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?/
  .source;
// A line break after `return` ends the statement, and spaces count inside a regular expression.
const braced = /\/\/.*|\/\*[\s\S]*?(?:\*\/|$)|(?<=[(,=:]\s?)\/(?:[^/\\\n]|\\.)+\/|return[ \t\r]*[\n;]|\(\w+\)(?= *=>)/
  .source;
const grammars: [RegExp, RegExp][] = [
  [/\.([cm]?[jt]sx?|go|rs|java|kt|cs|cc?|cpp)$/, RegExp(`${braced}|${strings}|\\w+|,(?!\\s*[)\\]}])|[^\\s;,]`, 'g')],
  [/\.py$/, RegExp(`^[ \\t]*(?=[^\\s#])|#.*|${strings}|\\w+|,(?!\\s*\\n\\s*[)\\]}])|[^\\s,]`, 'gm')],
  [/\.(sh|bash|bats|rb)$/, /\S.*<<[\s\S]*|\S(.*\S)?/g],
];

/** Alike for two texts that differ only in spacing, quotes, semicolons and trailing commas. */
function tokensOf(text: string, grammar: RegExp): { word: string; at: number }[] {
  const indents = [0];
  let depth = 0;
  return [...text.matchAll(grammar)].flatMap(({ 0: word, index: at }) => {
    if (word.trim() !== '') {
      depth += Number(/^[([{]$/.test(word)) - Number(/^[)\]}]$/.test(word));
      const bare = word.replace(/^\((\w+)\)$/, '$1').replace(/^return\s*[\n;]$/, 'return;');
      const inner = /^(["']{3}|["'])(.*)\1$/s.exec(word)?.[2]?.replace(/\\(["'])/g, '$1');
      return { word: inner === undefined ? bare.trimEnd() : `"${inner}"`, at };
    }
    // Python's indentation counts by its level.
    if (depth > 0) return [];
    while (word.length < (indents.at(-1) ?? 0)) indents.pop();
    if (word.length > (indents.at(-1) ?? 0)) indents.push(word.length);
    return { word: `\n${indents.length}`, at };
  });
}

/** The code of `old`, laid out as in `now` up to their first difference and after their last. */
export function inLayoutOf(path: string, old: string, now: string): string {
  const grammar = grammars.find(([name]) => name.test(path))?.[1];
  if (!grammar) return old;
  const [was, is] = [tokensOf(old, grammar), tokensOf(now, grammar)];
  const most = Math.min(was.length, is.length);
  let [head, tail] = [0, 0];
  while (head < most && was[head]?.word === is[head]?.word) head++;
  if (head === was.length && head === is.length) return now;
  while (head + tail < most && was.at(-1 - tail)?.word === is.at(-1 - tail)?.word) tail++;
  const middle = old.slice(was[head]?.at ?? old.length, was[was.length - tail]?.at);
  const text = now.slice(0, is[head]?.at) + middle + now.slice(is[is.length - tail]?.at ?? now.length);
  const code = (tokens: typeof was) => tokens.map(({ word }) => word).join('\0');
  return code(tokensOf(text, grammar)) === code(was) ? `${text.trimEnd()}\n` : old;
}

/** A text's pairs of neighbouring words, which a move, a split and a new layout all keep. */
export const pairsOf = (text: string): Set<string> =>
  new Set((text.match(/\w+/g) ?? []).map((word, n, all) => `${all[n - 1]} ${word}`).slice(1));

/** Whether most of `old` lives on in `heirs`. */
export const livesOn = (old: Set<string>, heirs: Set<string>[]): boolean =>
  [...old].filter((pair) => heirs.some((heir) => heir.has(pair))).length >= 0.7 * old.size;
