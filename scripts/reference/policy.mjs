import { z } from 'zod';
import { unwrapped } from '../../dist/formats/yaml/findings.js';
import { Policy } from '../../dist/policy/schema.js';
import { commitPlaceholders } from '../../dist/unit/commit-message.js';
import { readNotes } from './notes.mjs';
import { defaultOf, meaningOf, page, table } from './tables.mjs';

export const examplePolicy = `version: 1
default: fix
setup:
  run: npm ci
  key: [package-lock.json]
  network: [packages.example.com]
checks:
  lint: npm run lint
  unit: { run: npm test, report: reports/*.xml, retries: 1 }
approval:
  reviewers: [codeowners, "@example/maintainers"]
commit:
  subject: "fix: {summary}"
  trailers: ["Signed-off-by: {app}"]
profiles:
  fix:
    agent: claude
    instructions: Keep the change small and add a test.
    paths: ["src/**", "test/**"]
    verify: [lint, unit]
    critics: [review]
    budget: { usd: 2, minutes: 20 }
  format:
    agent: command
    run: npx prettier --write . # setup installs prettier, as a dev dependency
    verify: [unit]
  review:
    agent: codex
    phases: [review]
`;

/** A table of the section's keys, then the sections inside it. */
function sections(section, path, notes) {
  const keys = Object.entries(section.shape);
  const rows = keys.map(([key, schema]) => [`\`${key}\``, defaultOf(schema), meaningOf(schema)]);
  const inside = keys.flatMap(([key, schema]) => {
    const inner = unwrapped(schema);
    const one = inner instanceof z.ZodArray ? [inner.element, `${key}[]`] : [inner, key];
    const [child, ...name] = inner instanceof z.ZodRecord ? [unwrapped(inner.valueType), key, '<name>'] : one;
    if (child instanceof z.ZodObject) return sections(child, [...path, ...name], notes);
    const note = notes.take([...path, key].join('.'));
    return note ? [`## \`${[...path, key].join('.')}\``, note] : [];
  });
  return [
    path.length > 0 ? `## \`${path.join('.')}\`` : '## Top level',
    table(['Key', 'Default', 'Meaning'], rows),
    notes.take(path.join('.')),
    ...inside,
  ];
}

export const policyPage = (notes = readNotes('policy')) =>
  page(
    'Policy',
    "The policy is `.github/countersign.yml` (or `.yaml`) on the default branch. A pull request's own copy has no effect. `countersign init` writes one, and `countersign validate` checks it. For completion in an editor, point its YAML support at [policy.schema.json](policy.schema.json). [Architecture](architecture.md#words) defines words such as packet and manifest.",
    `\`\`\`yaml\n${examplePolicy}\`\`\``,
    [
      '- An unknown key is an error. One value may stand for a list of one, and anchors and `<<` work.',
      '- Quote a value that starts with `@`, `*`, `!` or `{`.',
      '- Scripts run in the workspace, with `$COUNTERSIGN_BASE` and `$COUNTERSIGN_MERGE_BASE` set. They run under [`sh -e`](policy.md#the-sandbox), so the first command that fails ends them.',
      '- A glob that matches a folder covers its files. `.github`, CODEOWNERS files and agent configuration stay outside `paths` unless a pattern spells out their name.',
      "- The operator's [ceilings](settings.md) can lower budgets and narrow agents and hosts.",
    ].join('\n'),
    ...sections(Policy, [], notes),
    '## Placeholders in `commit`',
    table(
      ['Placeholder', 'Becomes'],
      Object.entries(commitPlaceholders).map(([name, meaning]) => [`\`{${name}}\``, meaning]),
    ),
    ...notes.rest(),
  );

export const policyJsonSchema = () =>
  `${JSON.stringify({ title: 'Countersign policy', ...z.toJSONSchema(Policy, { io: 'input', target: 'draft-7' }) }, null, 2)}\n`;
