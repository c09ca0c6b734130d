import { behaviours } from '../../dist/github/behaviours.js';
import { code, table } from './tables.mjs';

const rows = Object.entries(behaviours);
const linked = ([id, { source }]) => (source ? `[${code(id)}](${source})` : code(id));
const knownAs = (kind) =>
  rows
    .filter(([, { known }]) => known === kind)
    .map(linked)
    .join(', ');

export const githubBlocks = () => ({
  'open behaviours': table(
    ['Name', 'Expected', 'The worse reading', 'What happens then'],
    rows.flatMap(([id, row]) => (row.worse ? [[linked([id, row]), row.expects, row.worse, row.copes]] : [])),
  ),
  'confirmed behaviours': [
    `**GitHub's documentation states these in prose,** not only in a schema: ${knownAs('documented')}.`,
    `**A real reply or transcript shows these:** ${knownAs('recorded')}.`,
    `**Another project relies on these in production,** though not always as an App: ${knownAs('production')}.`,
  ].join('\n\n'),
});
