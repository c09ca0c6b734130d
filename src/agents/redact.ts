const mark = '[redacted]';
const secretName = '(?:[\\w-]*(?:api[_-]?key|secret|password|private[_-]?key|token)|(?:proxy-)?authorization|cookie)';
const secretField = new RegExp(`^${secretName}$`, 'i');
const bearer = /\b(Bearer\s+)[\w.~+/=-]{8,}/gi;
/** Finds every line that may need redacting, and few others. An escape could spell anything. */
const suspect = /(?:key|secret|password|token|authorization|cookie)"\s*:|bearer|\\[u/]/i;

export type Redactor = { text(text: string): string; json(line: string): string };

/** Removes secrets by value, by bearer pattern and by field name. JSON with none stays byte for byte as it came. */
export function redactor(secrets: readonly string[]): Redactor {
  // A placeholder such as "none", which a local server takes for a key, would blank out ordinary words.
  const values = secrets.filter((secret) => secret.length >= 8).toSorted((a, b) => b.length - a.length);
  const escaped = values.map((value) => JSON.stringify(value).slice(1, -1));
  const text = (input: string) =>
    values.reduce((result, value) => result.replaceAll(value, mark), input).replace(bearer, `$1${mark}`);
  return {
    text,
    json(line) {
      if (!suspect.test(line) && !escaped.some((value) => line.includes(value))) return line;
      return JSON.stringify(JSON.parse(line), (key, value) => {
        if (key.length < 100 && secretField.test(key) && value !== null && typeof value !== 'boolean') return mark;
        if (typeof value === 'string') return text(value);
        if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
        return Object.fromEntries(Object.entries(value).map(([name, item]) => [text(name), item]));
      });
    },
  };
}
