import { z } from 'zod';
import { unwrapped } from '../../dist/formats/yaml/findings.js';
import { Policy } from '../../dist/policy/schema.js';
import { commitPlaceholders } from '../../dist/unit/commit-message.js';
import { code, keyTable, table } from './tables.mjs';

/** The given section of the policy and all sections inside it, each with its path. */
function sections(section, path) {
  const inside = Object.entries(section.shape).flatMap(([key, schema]) => {
    const inner = unwrapped(schema);
    const one = inner instanceof z.ZodArray ? [unwrapped(inner.element), `${key}[]`] : [inner, key];
    const [child, ...name] = inner instanceof z.ZodRecord ? [unwrapped(inner.valueType), key, '<name>'] : one;
    return child instanceof z.ZodObject ? sections(child, [...path, ...name]) : [];
  });
  return [{ section, path }, ...inside];
}

/** Every section and key, as the headings of docs/policy.md spell them. */
export const policyPaths = () =>
  sections(Policy, []).flatMap(({ section, path }) =>
    [path, ...Object.keys(section.shape).map((key) => [...path, key])].map((parts) => parts.join('.')),
  );

export const policyBlocks = () => ({
  ...Object.fromEntries(
    sections(Policy, [])
      // Its keys are the phases, which one sentence of the page names.
      .filter(({ path }) => path.at(-1) !== 'skills')
      .map(({ section, path }) => [path.join('.').replaceAll('<name>', '*') || 'top level', keyTable('Key', section)]),
  ),
  placeholders: table(
    ['Placeholder', 'Becomes'],
    Object.entries(commitPlaceholders).map(([name, meaning]) => [code(`{${name}}`), meaning]),
  ),
});

export const policyJsonSchema = () =>
  `${JSON.stringify({ title: 'Countersign policy', ...z.toJSONSchema(Policy, { io: 'input', target: 'draft-7' }) }, null, 2)}\n`;
