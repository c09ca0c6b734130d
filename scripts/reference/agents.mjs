import { capabilityMark, capabilityMeanings, capabilityNames } from '../../dist/agents/capabilities.js';
import { agents } from '../../dist/agents/table.js';
import { standInPrice } from '../../dist/policy/providers.js';
import { agentNames } from '../../dist/policy/schema.js';
import { code, table } from './tables.mjs';

const overview = () =>
  table(
    ['`agent`', 'Program', 'Comes from', 'Default model'],
    agentNames.map((name) => {
      const { title, release, model } = agents[name];
      const source = release
        ? `${code(release.name)} ${release.version}`
        : name === 'command'
          ? "the profile's `run`"
          : 'the operator';
      return [code(name), title, source, model ? code(model) : 'none'];
    }),
  );

const capabilities = () =>
  table(
    ['', ...agentNames],
    capabilityNames.map((capability) => [
      capability,
      ...agentNames.map((name) => {
        const cell = agents[name].capabilities[capability];
        return cell.basis === 'observed'
          ? `[yes](../fixtures/agents/${name}/${cell.capture}.json)`
          : capabilityMark(cell);
      }),
    ]),
  );

const differences = () =>
  table(
    ['', 'APIs', 'Highest `effort`', '`tools` may list', 'Gaps in its stream'],
    agentNames.map((name) => {
      const { apis, tools = [], mostEffort = 'high', gaps, capabilities } = agents[name];
      const effort = capabilities.effort.supported ? code(mostEffort) : '';
      return [name, apis.map(code).join(', '), effort, tools.map(code).join(', '), gaps];
    }),
  );

const price = (kind) => `$${standInPrice[kind].toFixed(2)}`;

export const agentBlocks = () => ({
  agents: overview(),
  capabilities: [
    capabilities(),
    capabilityNames.map((name) => `- **${name}**: ${capabilityMeanings[name]}`).join('\n'),
    differences(),
  ].join('\n\n'),
  'stand-in price': `The stand-in price per million tokens is ${price('input')} for input, ${price('output')} for output, ${price('cacheRead')} for cache reads and ${price('cacheWrite')} for cache writes.`,
});
