import { type Note, noteText } from '../../messages/unit/notes.ts';
import { wholeListsIn } from '../../messages/worded.ts';
import type { Usage } from '../../unit/spend/usage.ts';
import type { AttemptHost } from './host.ts';

export type Log = ReturnType<typeof openLog>;

const mostRefusedHosts = 50;

/** What happens beside the stages' results: progress, notes and refused hosts. Entries are only ever added. */
export function openLog(host: Pick<AttemptHost, 'progress' | 'refused'>, usage: () => Usage) {
  const notes = new Map<string, Note>();
  const refusedHosts = new Set<string>();
  let latest = { phase: 'work', activity: '' };
  return {
    note: (note: Note): void => void notes.set(noteText(note), note),
    refused(name: string, note: Note | undefined): void {
      if (!refusedHosts.has(name) && refusedHosts.size < mostRefusedHosts) {
        refusedHosts.add(name);
        host.refused?.(name);
      }
      // An earlier phase may have been refused the same host with no note.
      if (note && refusedHosts.has(name)) notes.set(noteText(note), note);
    },
    /** A phase or an activity that is not given stays as it was. */
    progress(phase = latest.phase, activity = latest.activity): void {
      latest = { phase, activity };
      host.progress({ ...latest, usage: usage() });
    },
    entries: () => ({ notes: [...notes.keys()], refusedHosts: [...refusedHosts] }),
    wholeLists: () => [...notes].flatMap(([text, note]) => wholeListsIn(note, text)),
  };
}
