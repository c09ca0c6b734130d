import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { redactor } from '../../src/agents/redact.ts';
import { Transcript } from '../../src/agents/transcript.ts';
import { pageLink } from '../../src/signing/page-link.ts';
import { pageApp } from '../../src/web/pages/frame.ts';
import { unitRoutes } from '../../src/web/pages/unit.ts';
import { startMs } from '../support/history.ts';
import { png } from '../support/pictures.ts';
import { scratch } from '../support/scratch.ts';

export const turn = {
  unit: '3k9x2m7q1a',
  attempt: 1,
  generation: 'g',
  conversation: 'c',
  agent: 'claude',
  phase: 'work',
};

/** What the runner's own writer stores for these calls. */
export function stored(write) {
  const transcript = new Transcript(join(scratch(), 'transcript.jsonl'), redactor([]));
  write(transcript);
  return readFileSync(transcript.file().path);
}

/** A short conversation in the form of Claude Code's stream. */
export const conversation = (opening = "I'll run the tests first, to see the failure.") =>
  stored((transcript) => {
    const emit = (type, block) => transcript.event(turn, JSON.stringify({ type, message: { content: [block] } }));
    const call = (id, name, input, failed = false) => {
      emit('assistant', { type: 'tool_use', id, name, input });
      emit('user', { type: 'tool_result', tool_use_id: id, is_error: failed });
    };
    emit('assistant', { type: 'text', text: opening });
    call('1', 'Bash', { command: 'npm test' }, true);
    call('2', 'Edit', { file_path: 'src/cart.js' });
    emit('assistant', { type: 'text', text: 'The total is now rounded once.' });
  });

/** The real page app over one unit. Change the returned `state` to change what it serves. */
export function site(unit, { fields = {}, activity = [], transcript = null, publicDetails = false } = {}) {
  const key = randomBytes(32);
  const state = { nowMs: startMs, loads: 0, activity, fields };
  const { id } = unit.unit;
  const app = pageApp('http://localhost');
  unitRoutes(app, {
    key,
    publicDetails,
    now: () => state.nowMs,
    async load(wanted) {
      state.loads++;
      if (wanted !== id) return undefined;
      return {
        view: unit.view(state.fields),
        repository: {},
        picture: async (_unit, { width, height }) => png(width, height),
        entries: unit.entries,
        activity: state.activity,
        packet: async (digest) => unit.packets.get(digest),
        transcript: async () => transcript,
      };
    },
  });
  const link = (terms = {}) =>
    pageLink({ publicUrl: 'http://localhost/', key, unit: id, expiresAtMs: startMs + 60_000, ...terms });
  return { app, state, link, text: async () => (await app.request(link())).text() };
}
