import { readFileSync } from 'node:fs';
import { agentBlocks } from './agents.mjs';
import { commandBlocks } from './cli.mjs';
import { githubBlocks } from './github.mjs';
import { policyBlocks, policyJsonSchema } from './policy.mjs';
import { settingBlocks } from './settings.mjs';

export const readPage = (name) => readFileSync(new URL(`../../docs/${name}`, import.meta.url), 'utf8');

const evaluating = ['eval', 'improve'];

const marked = /^<!-- generated: (.+) -->\n(?:(?!<!-- ).*\n)*<!-- end -->$/gm;

/** `text` with each block between its markers. Throws if a block has no markers, or markers have no block. */
export function fill(page, text, blocks) {
  const unplaced = new Map(Object.entries(blocks));
  const filled = text.replace(marked, (_, name) => {
    const block = unplaced.get(name);
    if (!unplaced.delete(name))
      throw new Error(`docs/${page} has a section for "${name}" too many. Remove it, or correct its marker.`);
    return `<!-- generated: ${name} -->\n\n${block}\n\n<!-- end -->`;
  });
  const [missing] = unplaced.keys();
  if (missing)
    throw new Error(`docs/${page} needs a section with these lines:\n<!-- generated: ${missing} -->\n<!-- end -->`);
  return filled;
}

/** The files of docs/ that have generated parts, by name, as they should be. */
export async function referencePages() {
  const blocks = {
    'agents.md': agentBlocks(),
    'cli.md': await commandBlocks((name) => !evaluating.includes(name)),
    'eval.md': await commandBlocks((name) => evaluating.includes(name)),
    'github.md': githubBlocks(),
    'policy.md': policyBlocks(),
    'settings.md': await settingBlocks(),
  };
  return {
    ...Object.fromEntries(Object.keys(blocks).map((page) => [page, fill(page, readPage(page), blocks[page])])),
    'policy.schema.json': policyJsonSchema(),
  };
}
