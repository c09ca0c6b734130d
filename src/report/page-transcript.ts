import { html } from 'hono/html';
import { headBytes } from '../core/text.ts';
import { uncoloured, visible } from './defuse.ts';
import type { Html } from './page-parts.ts';

const shown = (text: string): string => visible(uncoloured(headBytes(text, 4000)));

/** The box starts scrolled to its end, so the newest line is in sight after every reload. */
export const activityList = (lines: readonly string[]): Html =>
  lines.length === 0
    ? html`<p class="soft">Nothing yet.</p>`
    : html`<div class="scroll" tabindex="0"><ol class="transcript">${lines.map((line) => html`<li>${shown(line)}</li>`)}</ol></div>`;

export const transcriptList = (bytes: Uint8Array): Html =>
  activityList(new TextDecoder().decode(bytes).trim().split('\n').slice(-500));
