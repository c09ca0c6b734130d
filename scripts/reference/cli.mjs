import { program, summaries } from '../../dist/cli/program.js';
import { code } from './tables.mjs';

const marked = (text) => text.replace(/<[\w-]+>/g, '`$&`');

/** The commands that do something, without those that only group others. */
const leavesOf = (command, name = command.name()) =>
  command.commands.length === 0
    ? [[name, command]]
    : command.commands.flatMap((inner) => leavesOf(inner, `${name} ${inner.name()}`));

/** `described` has the arguments that the page has explained so far, each with the command that it came under. */
function blockOf(name, command, described) {
  const help = command.createHelp();
  const terms = [
    ...command.registeredArguments.map((one) => [help.argumentTerm(one), help.argumentDescription(one)]),
    ...command.options.filter(({ hidden }) => !hidden).map((one) => [one.flags, help.optionDescription(one)]),
  ].filter(([, meaning]) => meaning);
  const lines = [];
  const repeated = new Map();
  for (const [term, meaning] of terms) {
    const line = `- ${code(term)}: ${marked(meaning)}`;
    const first = meaning.split(' ').length > 5 && described.get(line);
    if (first) repeated.set(first, [...(repeated.get(first) ?? []), code(term)]);
    else {
      described.set(line, name);
      lines.push(line);
    }
  }
  for (const [first, same] of repeated) lines.push(`- ${same.join(', ')}: as for ${code(first)}`);
  const usage = code(help.commandUsage(command).replace(' [options]', ''));
  return [`${usage}: ${marked(command.description())}.`, lines.join('\n')].filter(Boolean).join('\n\n');
}

/** Commands that share a block. Any other has a block of its own name. */
const groups = {
  agents: ['agents list', 'agents install'],
  units: ['units', 'show', 'cancel', 'spend', 'wait'],
  maintenance: ['cache list', 'cache clear', 'backup', 'transfer', 'rekey'],
};

/** The usage, description and arguments of each command that is `wanted`. */
export async function commandBlocks(wanted) {
  const { commands } = await program(Object.keys(summaries));
  const described = new Map();
  const blocks = {};
  for (const [name, command] of commands.flatMap((one) => leavesOf(one)).filter(([name]) => wanted(name))) {
    const block = Object.keys(groups).find((group) => groups[group].includes(name)) ?? name;
    blocks[block] = [blocks[block], blockOf(name, command, described)].filter(Boolean).join('\n\n');
  }
  return blocks;
}
