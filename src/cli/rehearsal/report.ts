import { lookup } from 'node:dns/promises';
import { WorkError } from '../../formats/errors.ts';
import { plural } from '../../formats/text.ts';
import { duration } from '../../messages/format.ts';
import { uncoloured } from '../../messages/markdown/defuse.ts';
import { checkNamed, type Policy } from '../../policy/schema.ts';
import { blocks, type CheckResult } from '../../unit/manifest.ts';
import { printable } from '../terminal.ts';
import type { Rehearsal } from './rehearse.ts';

const indented = (text: string): string => text.trim().replace(/^(?=.)/gm, '    ');
const ending = (output: string): string => indented(uncoloured(output).split(/\r?\n/).slice(-30).join('\n'));
const commands = (script = ''): string => indented(script.trim().replace(/^(?=[^\s}])/gm, '$ '));

/** What a failure's output most likely means. Programs share no exit statuses, so their words are all there is. */
const remedies: [RegExp, (found: string) => string][] = [
  [
    /([\w.+-]+): (?:command )?not found$/m,
    (program) =>
      `The sandbox has no \`${program}\`. Add its conda-forge package to \`toolchain\`, install it in \`setup.run\`, or name its folder in COUNTERSIGN_TOOLCHAINS.`,
  ],
  [/rustup could not/, () => "rustup's proxies need your home folder. Add `rust` to `toolchain`."],
  [
    /(?:No module named|Cannot find (?:module|package)) '([^'./][^']*)'/,
    (name) => `Nothing installed ${name}. Declare it in the project, or install it in \`setup.run\`.`,
  ],
  [
    /certificate verif|self.signed certificate|PKIX path|UnknownIssuer|local issuer|unknown authority/i,
    () => 'A certificate was not trusted. Put your own authority in the PEM file that NODE_EXTRA_CA_CERTS names.',
  ],
  [
    /EBADENGINE|UNSUPPORTED_ENGINE|requires (?:go|rustc|Python|a different Python)|release version \d+ not supported/,
    () => 'The project wants another version of its language. Set it in `toolchain`.',
  ],
  [
    /not a git repository|No names found|unable to detect version|shallow/i,
    () => "If it needs git's tags or history, set `checkout: {history: full}`.",
  ],
  [
    /\bENOTFOUND\b|EAI_AGAIN|name resolution|not resolve|Network is unreachable|UnknownHostException|offline mode/i,
    () => "It tried the network. Fetch that in `setup.run`, or list the host under the profile's `network`.",
  ],
  [
    /more than the .* a sandbox may/,
    () => 'Raise COUNTERSIGN_MEMORY_MIB, COUNTERSIGN_PROCESSES or COUNTERSIGN_DISK_MIB.',
  ],
];

function remedyFor(output: string): string | undefined {
  for (const [pattern, say] of remedies) {
    const found = pattern.exec(uncoloured(output));
    if (found) return say(found[1] ?? '');
  }
  return undefined;
}

/** The setting that would open the listed hosts that were refused for their address. */
async function privateAddressRemedy({ notes }: Rehearsal): Promise<string | undefined> {
  const names = notes.flatMap((note) => /^([\w.-]+)\S* was refused: its address is private/.exec(note)?.[1] ?? []);
  const found = await Promise.all(names.map((name) => lookup(name, { all: true }).catch(() => [])));
  const addresses = [...new Set(found.flat().map(({ address }) => address))];
  return addresses.length > 0
    ? `If that is your own mirror, set COUNTERSIGN_PRIVATE_ADDRESSES=${addresses} here and where the App runs.`
    : undefined;
}

/** A check that passes, and does not write the report that the policy expects of it. */
const lacksReport = (policy: Policy, { name, passed, tests }: CheckResult): boolean =>
  passed && !tests && checkNamed(policy, name).report !== undefined;

function checkLines(policy: Policy, check: CheckResult): string[] {
  const { name, command, passed, durationMs, output, tests, flaky, required, failing = [] } = check;
  const asides = [
    duration(durationMs),
    tests && plural(tests.passed + tests.failed, 'test'),
    flaky && 'flaky',
    required === false && 'advisory',
  ];
  return [
    `${passed ? '✓' : '✗'} ${name} (${asides.filter(Boolean).join(', ')})`,
    ...failing.map((test) => `    failed: ${test.name}`),
    ...(passed ? [] : [commands(command), ending(output)]),
    ...(lacksReport(policy, check)
      ? [
          `    It wrote no tests to ${checkNamed(policy, name).report}, so every change would raise a concern. Mend or remove \`report\`.`,
        ]
      : []),
  ];
}

/** Prints how a rehearsal went, and throws with the likely remedy unless it passed. */
export async function reportRehearsal(policy: Policy, rehearsal: Rehearsal): Promise<void> {
  const { setup, failure, checks, notes, refusedHosts, wanted } = rehearsal;
  const left = Object.keys(policy.checks).filter((check) => !checks.some(({ name }) => name === check));
  const lines = [
    { none: '', ran: '✓ setup', cached: '✓ setup, from the cache', failed: '✗ setup' }[setup],
    setup === 'failed' && commands(policy.setup?.run),
    ending(failure?.output ?? ''),
    ...checks.flatMap((check) => checkLines(policy, check)),
    ...notes,
    refusedHosts.length > 0 && `The network refused: ${refusedHosts.join(', ')}.`,
    !failure && left.length > 0 && `Not run, since no profile that changes files lists them: ${left.join(', ')}.`,
  ];
  console.log(printable(lines.filter(Boolean).join('\n')));
  if (failure) {
    const remedy =
      (await privateAddressRemedy(rehearsal)) ??
      (wanted.length > 0
        ? `Add ${wanted.join(', ')} to \`setup.network\`. \`countersign init --run\` does that for you.`
        : (setup === 'failed' && remedyFor(failure.output)) || failure.remedy);
    throw new WorkError(printable(`${failure.cause} ${remedy ?? 'Its output is above. Mend `setup.run`.'}`));
  }
  const failed = checks.filter(blocks);
  if (failed.length === 0) return console.log('The policy passes.');
  const remedy =
    remedyFor(failed.map(({ output }) => output).join('\n')) ??
    'If it fails outside the sandbox too, mend the project. Otherwise give it what it lacks, in `setup`, `env` or `before`.';
  throw new WorkError(
    printable(
      `${plural(failed.length, 'check')} failed on HEAD. A change is offered only if it makes every check pass.\n${remedy}`,
    ),
  );
}
