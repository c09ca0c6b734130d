import { inside } from '../../sandbox/request.ts';
import { toolchainEntry } from '../ecosystems/versions.ts';
import type { Folder } from '../folder.ts';
import type { Survey } from '../survey.ts';
import { meaningOf } from './actions.ts';
import { forSetup, purposeOf, unprivileged } from './commands.ts';
import { attempt, NeedsSecret, Unknown } from './expressions.ts';
import type { Job, Step } from './jobs.ts';
import { filesAt, reachable } from './paths.ts';
import type { Block, Command } from './script.ts';
import { type Container, startedBy } from './servers.ts';
import { commandsIn, handedOn, quoted } from './shell.ts';

/** A step that the policy leaves out. `why` completes "it ...". One that `matters` might have found a fault. */
export type LeftOut = { step: string; why: string; matters: boolean };

/** What a job's steps amount to. */
export type Reading = {
  blocks: Block[];
  toolchain: string[];
  containers: Container[];
  /** Undefined if the job never reads the code. */
  checkout?: Survey['checkout'];
  systemPackages: string[];
  leftOut: LeftOut[];
};

export const knownEnv = (env: Step['env']): Block['env'] =>
  Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) =>
      typeof value === 'string' && /^(?!UV_FROZEN$)[A-Za-z_]\w*$/.test(name) ? [[name, value]] : [],
    ),
  );

/** Workflows pass values through variables, as in `rails $TASK`. Only plain words are put in, so the command keeps its shape. */
const expanded = (text: string, env: Block['env']): string =>
  text.replace(/(?<=^|\s)("?)\$(?:(\w+)|\{(\w+)\})\1(?=\s|$)/g, (written, _quote, bare, braced) => {
    const value = env[bare ?? braced];
    return typeof value === 'string' && /^[\w :./*-]+$/.test(value) ? value : written;
  });

/** Why a command cannot run here. Installs and tests also run for forks, which get no secret and a token that only reads. */
function obstacleTo({ text, purpose }: Command, step: Step, job: Job): string | undefined {
  if (purpose === 'publish') return 'publishes or deploys';
  if (step.mayFail && purpose !== 'install') return 'may fail in CI too';
  const isRead = (name: string) => text.includes(`$${name}`) || text.includes(`\${${name}`);
  const isOwnSecret = (name: string, value: Unknown) =>
    value instanceof NeedsSecret &&
    name in step.env &&
    purpose !== 'install' &&
    !(purpose !== 'other' && /GITHUB_TOKEN|CODECOV|COVERALLS|TURBO|GRADLE_|DEVELOCITY/.test(value.message));
  for (const [name, value] of Object.entries({ ...job.env, ...step.env }))
    if (value instanceof Unknown && (isRead(name) || isOwnSecret(name, value))) return value.message;
  const variable = /\$\{?((GITHUB|RUNNER)_\w+)/.exec(text)?.[1];
  if (variable) return `needs ${variable} from GitHub`;
  return purpose === 'install' && /\bpip3? install .*(dist\/|\.whl)/.test(text)
    ? 'installs what the job built'
    : undefined;
}

/** The folder that a plain `cd` leads to, if that is in the repository. */
function movedTo(text: string, dir: string): string | undefined {
  const target = /^cd +(["']?)([\w./@-]+)\1$/.exec(text)?.[2];
  return target && target !== '-' ? reachable(dir, target) : undefined;
}

const packagesIn = (text: string): string[] =>
  /\bapt(?:-get)? (?:-\S+ )*install ([^\n;&|]*)/
    .exec(text.replaceAll('\\\n', ' '))?.[1]
    ?.split(/\s+/)
    .filter(
      (word) =>
        /^[a-z][\w.+-]*$/.test(word) &&
        !/^(postgresql|mysql|redis)-(client|tools)|^(g\+\+|gcc|cmake|ninja-build)$/.test(word),
    ) ?? [];

/** Goes through a job's steps as its runner would. */
export function readSteps(job: Job, folder: Folder): Reading {
  const reading: Reading = {
    blocks: [],
    toolchain: [],
    containers: [...job.containers],
    systemPackages: [],
    leftOut: [],
  };
  /** What earlier steps wrote to `$GITHUB_ENV` and `$GITHUB_PATH`. */
  const handed = { env: {} as Block['env'], commands: [] as Command[] };
  const leaveOut = ({ name }: Step, why: string, matters = true) => {
    if (reading.leftOut.at(-1)?.step !== name) reading.leftOut.push({ step: name, why, matters });
  };

  /** Returns why no later step can work, if so. */
  function readScript(step: Step, script: string, startsIn: string, shell: string): string | undefined {
    const env = { ...knownEnv(job.env), ...handed.env, ...knownEnv(step.env) };
    const commands = [...handed.commands];
    reading.blocks.push({ commands, env, shell });
    const before = commands.length;
    let dir = startsIn;
    // Such a step downloads packages, keys or lists of mirrors for root.
    const changesSystem = /\bdpkg -i|apt-key|\/etc\/(apt|udev)\//.test(script);
    for (const written of commandsIn(script)) {
      const text = unprivileged(written, inside.workspace);
      const moved = movedTo(text, dir);
      const started = attempt(() => startedBy(text, filesAt(folder, dir)));
      const variable = handedOn(text);
      const command = { text, dir, purpose: purposeOf(expanded(text, env), filesAt(folder, dir)) };
      const obstacle = obstacleTo(variable ? { ...command, text: variable.value } : command, step, job);
      const [, node] = /^nvm install (?:--\S+ )*(\S+)$/.exec(text) ?? [];
      if (node) reading.toolchain.push(toolchainEntry('nodejs', node.replace(/\.0$/, '')));
      if (moved !== undefined) dir = moved;
      else if (Array.isArray(started)) reading.containers.push(...started);
      else if (command.purpose === 'docker') {
        // `services` waits for its servers by itself.
        if (!/^(until|while|for|timeout)\b/.test(text) || reading.containers.length === 0) return 'needs Docker';
      } else if (command.purpose === 'system') reading.systemPackages.push(...packagesIn(text));
      else if (
        changesSystem &&
        (command.purpose !== 'install' || /^(curl|wget)/.test(text)) &&
        !['test', 'lint'].includes(command.purpose)
      )
        continue;
      else if (command.purpose === 'noise' && !variable) continue;
      else if (written.includes('GITHUB_OUTPUT') && !['test', 'lint'].includes(command.purpose)) continue;
      else if (obstacle) {
        leaveOut(step, obstacle, command.purpose !== 'publish');
        // The rest of the step would lack what this command did.
        if (command.purpose !== 'install') break;
      } else if (variable?.isLiteral) handed.env[variable.name] = variable.value;
      else if (variable) {
        const assigned = commands.slice(before).filter(({ purpose }) => purpose === 'state');
        handed.commands.push(...assigned, {
          text: `export ${variable.name}="${variable.value}"`,
          dir,
          purpose: 'state',
        });
      } else commands.push(command.purpose === 'install' ? { ...command, text: forSetup(text) } : command);
    }
    return undefined;
  }

  function readStep(step: Step): string | undefined {
    if ('unknown' in step) return void leaveOut(step, step.unknown);
    if ('run' in step) {
      const [shell = ''] = step.shell.split(' ');
      if (/^(bash|sh|)$/.test(shell)) return readScript(step, step.run, step.dir, shell);
      if (/^python3?$/.test(shell)) return readScript(step, `${shell} -c ${quoted(step.run)}`, step.dir, '');
      return void leaveOut(step, `needs the shell ${shell}`);
    }
    const meaning = meaningOf(step.uses, { inputs: step.with, ref: step.ref, folder });
    if (!meaning)
      return void leaveOut(step, step.name === step.uses ? 'runs only on GitHub' : `uses the action ${step.uses}`);
    const { toolchain = [], container = [], checkout, run, dir = '.', stops } = meaning;
    reading.toolchain.push(...toolchain);
    reading.containers.push(...[container].flat());
    if (checkout) reading.checkout = { ...reading.checkout, ...checkout };
    return run ? readScript(step, run, movedTo(`cd ${dir}`, '') ?? '', '') : stops;
  }

  for (const [index, step] of job.steps.entries()) {
    const stops = readStep(step);
    if (!stops) continue;
    const why = index < job.steps.length - 1 && reading.blocks.length > 0 ? `${stops}, and what follows it` : stops;
    reading.leftOut.push({ step: step.name, why, matters: true });
    break;
  }
  return reading;
}

const installSettings =
  /^(UV|PIP|POETRY|NPM|YARN|BUNDLE|COMPOSER|CYPRESS|PUPPETEER|PLAYWRIGHT|HUSKY|TOX|HATCH|RUSTFLAGS)/i;
const repeatable = /^(cp|touch|chmod|sed|mkdir|rm -r?f)\b/;

/** A command for setup, after those of its step that prepared the shell for it, and with the variables that it may read. */
export function alone({ commands, env, shell }: Block, index: number, text = commands[index]?.text ?? ''): Block {
  const kept = commands.flatMap((command, at) =>
    at === index ? { ...command, text } : at < index && command.purpose === 'state' ? command : [],
  );
  const read = Object.entries(env).filter(
    ([name]) => installSettings.test(name) || kept.some((command) => command.text.includes(name)),
  );
  return { commands: kept, env: Object.fromEntries(read), shell };
}

/** The blocks with only some of their commands, and none that prepares the shell for nothing. */
const keeping = (blocks: Block[], isKept: (command: Command) => boolean): Block[] =>
  blocks.flatMap((block) => {
    const kept = block.commands.filter(isKept);
    const commands = kept.slice(0, kept.findLastIndex(({ purpose }) => purpose !== 'state') + 1);
    return commands.length > 0 ? { ...block, commands } : [];
  });

/**
 * Installs go to setup, with the files that were arranged for them. All else stays in the check, builds and migrations
 * too: setup's result is reused for other commits, so it must hold nothing that is made from the code.
 */
export function part(blocks: Block[]): { setup: Block[]; check: Block[] } {
  const all = blocks.flatMap(({ commands }) => commands);
  const lastInstall = all.findLastIndex(({ purpose }) => purpose === 'install');
  const firstWork = all.findIndex(({ purpose }) => ['other', 'test', 'lint'].includes(purpose));
  const isSetup = (command: Command) =>
    command.purpose === 'install' ||
    (command.purpose === 'files' &&
      all.indexOf(command) < Math.min(lastInstall, firstWork < 0 ? all.length : firstWork));
  const check = keeping(blocks, (command) => !isSetup(command) || repeatable.test(command.text));
  const setup = blocks.flatMap((block) =>
    block.commands.flatMap((command, index) => (isSetup(command) ? alone(block, index) : [])),
  );
  return { setup, check };
}

/** `tsc` and scripts named `check` are not among these, since the tests may need what they write. */
const onlyLints = ({ text, purpose }: Command): boolean =>
  purpose === 'lint' &&
  /lint|\b(ruff|mypy|flake8|black|prettier|rubocop|clippy|vet|fmt|format|type-?check)\b/.test(text);

/** A job that lints and tests, as two checks, so that a lint that HEAD fails does not take the tests with it. */
export function splitLints(check: Block[]): [tests: Block[], lints: Block[]] | undefined {
  const all = check.flatMap(({ commands }) => commands);
  const firstTest = all.findIndex(({ purpose }) => purpose === 'test');
  const lastLint = all.findLastIndex(onlyLints);
  if (firstTest < 0 || lastLint < 0) return undefined;
  const prepares = (command: Command) =>
    all.indexOf(command) < lastLint && (command.purpose === 'state' || all.indexOf(command) < firstTest);
  return [
    keeping(check, (command) => !onlyLints(command)),
    keeping(check, (command) => onlyLints(command) || prepares(command)),
  ];
}
