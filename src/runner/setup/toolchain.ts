import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { digestOf } from '../../formats/json.ts';
import { KiB } from '../../formats/limits.ts';
import { tailBytes } from '../../formats/text.ts';
import { run } from '../../process/run.ts';
import { writableFolder } from '../../sandbox/owner.ts';
import { inside, type Mount } from '../../sandbox/request.ts';
import { runSandboxed } from '../../sandbox/run.ts';
import { outOfTime } from '../attempt/clock.ts';
import { Halt, setupFailed } from '../attempt/halt.ts';
import type { Resources } from '../attempt/resources.ts';
import { findOrMake } from './cache.ts';

/** `packages` are exact, as `name=version=build`. `env` is what the packages set when they are activated. */
export type Toolchain = { mount: Extract<Mount, { kind: 'bind' }>; packages: string[]; env: Record<string, string> };

export const installMicromamba =
  "Put `micromamba` on the runner's PATH. It is one file: see mamba.readthedocs.io, under Micromamba Installation.";

/** The policy asks for a package, or a version, that the channel does not have. */
export class UnknownPackages extends Halt {
  readonly specs: string[];

  constructor(specs: string[], asker: Asker) {
    super({
      outcome: 'setup-failed',
      cause: `The toolchain's channel has no ${specs.join(' and no ')}.`,
      output: '',
      remedy: `Correct \`${asker}\`. \`micromamba search -c conda-forge <name>\` lists the versions of a package.`,
    });
    this.specs = specs;
  }
}

const unknownPackages = (output: string, specs: readonly string[]): string[] => {
  const named = [...output.matchAll(/([\w.-]+)[^\n─]* does not exist/g)].map(([, name]) => name);
  return specs.filter((spec) => named.includes(/^[\w.-]+/.exec(spec)?.[0]));
};

/** The policy's `toolchain`, installed if it is not in the cache. */
export const toolchainOf = async (resources: Resources, asked: readonly string[] = []): Promise<Toolchain | null> =>
  asked.length > 0 ? installed(resources, 'toolchain', asked.toSorted(), inside.toolchain) : null;

/** The policy's key that asks for packages. */
type Asker = 'toolchain' | 'services';

const has = (asker: Asker) => `The policy has ${asker === 'toolchain' ? 'a ' : ''}\`${asker}\``;

/** An installation of `specs` that works at `target` in a sandbox. */
export async function installed(
  resources: Resources,
  asker: Asker,
  specs: string[],
  target: string,
): Promise<Toolchain> {
  const { settings, folder } = resources;
  const { toolchainChannel: channel } = settings;
  if (channel === null) {
    throw setupFailed(
      `${has(asker)}, and the operator has turned toolchains off.`,
      `Remove \`${asker}\`, or ask the operator to unset COUNTERSIGN_TOOLCHAIN_CHANNEL.`,
    );
  }
  const key = digestOf({ specs, channel, arch: process.arch, ...(asker !== 'toolchain' && { target }) });
  const make = () => install(resources, asker, specs, target, channel);
  // Programs have their own path built in, and without a sandbox that path differs from run to run.
  const entry = settings.sandbox.isolated
    ? await findOrMake(settings, folder, key, { kind: 'toolchain', name: specs.join(' ') }, make)
    : await make();

  const { packages, env } = JSON.parse(await readFile(join(entry, 'toolchain.json'), 'utf8'));
  return {
    mount: { kind: 'bind', source: join(entry, 'prefix'), within: entry, target },
    packages,
    env,
  };
}

/** Where `micromamba` is, and the URL that it takes `channel` for. Null if it is not installed. */
export async function findMicromamba(channel: string): Promise<{ program: string; url: string } | null> {
  const program = (await run('sh', ['-c', 'command -v micromamba'])).stdout.toString().trim();
  if (!program) return null;
  const { stdout, stderr } = await run(program, ['info', '--json'], { env: { CONDA_CHANNELS: channel } });
  const url = /"(https?:[^"]+)\/noarch"/.exec(stdout.toString())?.[1];
  if (!url) throw new Error(`micromamba names no URL for the channel ${channel}. ${stderr.trim()}`);
  return { program, url };
}

const program = '/run/countersign/micromamba';
// Copies have new times, so Python would distrust the bytecode beside them, and compile its library anew at every start.
const script = `channel=$1 prefix=$2; shift 2
${program} install --yes --no-rc --always-copy --prefix "$prefix" --override-channels --channel "$channel" "$@"
"$prefix/bin/python3" -m compileall -qq "$prefix/lib" >/dev/null 2>&1 || true
env -0 > ~/before
set +e
eval "$(${program} shell activate --no-rc --shell bash --prefix "$prefix")"
env -0 > ~/after`;

async function install(
  resources: Resources,
  asker: Asker,
  specs: string[],
  target: string,
  channel: string,
): Promise<string> {
  const { folder, settings, host, limit, log } = resources;
  const micromamba = await findMicromamba(channel);
  if (!micromamba) throw setupFailed(`${has(asker)}, which needs micromamba.`, installMicromamba);
  log.progress(asker, specs.join(' '));
  const result = await writableFolder(folder.next('toolchain'));
  const prefix = await writableFolder(join(result, 'prefix'));
  const home = await writableFolder(folder.next('mamba'));
  await writableFolder(join(prefix, 'conda-meta'));
  const network = await resources.network.toOperators(new URL(micromamba.url).host);
  const { exitCode, stopped, stdout } = await runSandboxed(settings.sandbox, {
    command: ['bash', '-ec', script, 'bash', micromamba.url, target, ...specs],
    cwd: inside.home,
    env: { ...network.env, MAMBA_ROOT_PREFIX: `${inside.home}/mamba` },
    forwards: network.forwards,
    mounts: [
      ...network.mounts,
      { kind: 'bind', source: micromamba.program, target: program },
      { kind: 'bind', source: prefix, target, writable: true },
      { kind: 'bind', source: home, target: inside.home, writable: true },
    ],
    log: true,
    stdout: host.output,
    signal: limit.signal,
  });
  const output = tailBytes(stdout.trimEnd(), 4 * KiB);
  if (stopped?.by === 'signal') throw outOfTime(limit, `the installation of the ${asker}`, output);
  if (exitCode !== 0) {
    const unknown = unknownPackages(output, specs);
    throw unknown.length > 0
      ? new UnknownPackages(unknown, asker)
      : setupFailed(
          `The ${asker} could not be installed. ${stopped?.cause ?? ''}`.trim(),
          'If the packages conflict, loosen their versions. If the channel was not reached, the operator should check COUNTERSIGN_TOOLCHAIN_CHANNEL and NODE_EXTRA_CA_CERTS.',
          output,
        );
  }
  const packages = (await readdir(join(prefix, 'conda-meta')))
    .filter((name) => name.endsWith('.json'))
    .map((name) => name.replace(/-([^-]+)-([^-]+)\.json$/, '=$1=$2'));
  await writeFile(join(result, 'toolchain.json'), JSON.stringify({ packages, env: await activated(home) }));
  folder.discard(home);
  return result;
}

/** Python's tools would take CONDA_PREFIX for the environment to install into, which is read-only. */
const notPassedOn = /^(CONDA_|MAMBA_|PATH=|SHLVL=|_|(OLD)?PWD=|PS1=)|^\w*_BACKUP=/;

async function activated(home: string): Promise<Record<string, string>> {
  const read = async (name: string) => (await readFile(join(home, name), 'utf8')).split('\0');
  const before = new Set(await read('before'));
  const set = (await read('after')).filter(
    (line) => /^\w+=/.test(line) && !before.has(line) && !notPassedOn.test(line),
  );
  return Object.fromEntries(set.map((line) => [line.slice(0, line.indexOf('=')), line.slice(line.indexOf('=') + 1)]));
}
