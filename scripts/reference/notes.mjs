import { readFileSync } from 'node:fs';

/** What `notes/<name>.md` says, by heading. `rest` gives its own sections, and throws if a note was never asked for. */
export function readNotes(name) {
  const parts = readFileSync(new URL(`notes/${name}.md`, import.meta.url), 'utf8').split(/^## (.*)\n/m);
  const notes = new Map();
  for (let at = 1; at < parts.length; at += 2) notes.set(parts[at], parts[at + 1].trim());
  return {
    take(heading) {
      const text = notes.get(heading) ?? '';
      notes.delete(heading);
      return text;
    },
    rest: () =>
      [...notes].flatMap(([heading, text]) => {
        if (!heading.startsWith('+ '))
          throw new Error(`notes/${name}.md describes "${heading}", which the code lacks.`);
        return [`## ${heading.slice(2)}`, text];
      }),
  };
}
