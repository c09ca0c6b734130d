import { inside } from '../../sandbox/request.ts';
import { go, goWarming } from '../ecosystems/go.ts';
import { maven } from '../ecosystems/maven.ts';
import { node } from '../ecosystems/node.ts';
import { python, uvEnv } from '../ecosystems/python.ts';
import { cargoWarming, rust } from '../ecosystems/rust.ts';
import type { Folder } from '../folder.ts';
import type { Language } from '../languages.ts';
import type { Project } from '../project.ts';

/** A program that GitHub's runners have, and what it takes to run it in a sandbox with no network. */
export type Tool = {
  programs: string;
  language?: Language;
  /** conda-forge packages. */
  packages?: string[];
  /** No package brings it, so the machine must have it. */
  isMachines?: true;
  /** Knows its registries, its variables and the files that its installs read. */
  ecosystem?(folder: Folder): Promise<Project | Project[] | undefined>;
  /** Which of that ecosystem's steps come before a job's own installs. */
  borrows?: RegExp;
  first?: string[];
  env?: Record<string, string>;
  path?: string[];
  key?: string[];
  /** For a command that downloads or compiles dependencies as it goes, what does the same in setup. `installs` are the job's own. */
  fetch?(command: string, installs: string): string | false;
};

const localBin = `${inside.home}/.local/bin`;
const removing = (output: string, beside: string) =>
  `find . -name '${beside}' -not -path '*/src/*' -execdir rm -rf ${output} ';' 2>/dev/null || true`;
const uvChoices = / --(all-(extras|groups|packages)|locked|(extra|group|package|project|directory)[ =]\S+)/g;

const tools: Tool[] = [
  {
    programs: 'node|npm|npx|pnpm|yarn',
    language: 'JavaScript',
    packages: ['nodejs'],
    ecosystem: node,
    borrows: /^(npm install --global|pnpm config)/,
    path: [localBin],
    key: ['**/package.json', '**/package-lock.json', '**/pnpm-lock.yaml', '**/yarn.lock'],
  },
  { programs: 'bun|bunx', language: 'JavaScript', packages: ['bun'], ecosystem: node, key: ['**/bun.lock*'] },
  { programs: 'deno', language: 'JavaScript', packages: ['deno'], key: ['**/deno.{json,jsonc,lock}'] },
  { programs: 'python3?|pytest|mypy|ruff|flake8|coverage|pdm|pipenv', language: 'Python' },
  {
    programs: 'pip3?|pipx',
    packages: ['python'],
    ecosystem: python,
    // The toolchain's own Python is read-only.
    first: ['python3 -m venv ~/.venv'],
    path: [`${inside.home}/.venv/bin`],
    key: ['**/*requirements*.{txt,in}', '**/requirements/*.txt', '**/{pdm.lock,Pipfile,Pipfile.lock}'],
  },
  {
    programs: 'uvx?',
    language: 'Python',
    packages: ['uv', 'python'],
    ecosystem: python,
    env: uvEnv,
    path: [localBin],
    key: ['**/pyproject.toml', '**/uv.lock'],
    fetch(command, installs) {
      const choices = /\buv run((?: --\S+(?: (?!-)\S+(?= ))?)*)/.exec(command)?.[1];
      const flags = choices?.match(uvChoices)?.join('') ?? '';
      return (
        choices !== undefined && (flags !== '' || !/\buv (sync|pip)/.test(installs)) && `uv sync --inexact${flags}`
      );
    },
  },
  { programs: 'poetry', language: 'Python', packages: ['poetry', 'python'], ecosystem: python },
  {
    programs: 'hatch',
    language: 'Python',
    key: ['**/hatch.toml'],
    fetch: (command) =>
      /^(\w+=\S* )*hatch run /.test(command) && `hatch run ${/ run (\w+:)/.exec(command)?.[1] ?? ''}true`,
  },
  {
    programs: 'tox',
    language: 'Python',
    key: ['**/tox.{ini,toml}'],
    fetch: (command) => /\btox\b/.test(command) && command.replace(/ -- .*|$/, ' --notest'),
  },
  {
    programs: 'pre-commit',
    key: ['.pre-commit-config.yaml'],
    fetch: (command) =>
      command.includes('pre-commit run') && command.replace(/pre-commit run.*/, 'pre-commit install-hooks || true'),
  },
  {
    programs: 'go|gofmt|golangci-lint',
    language: 'Go',
    packages: ['go'],
    ecosystem: go,
    borrows: /^go (mod|test)/,
    path: [`${inside.home}/go/bin`],
    fetch: goWarming,
  },
  {
    programs: 'cargo',
    language: 'Rust',
    packages: ['rust'],
    ecosystem: rust,
    borrows: /./,
    path: [`${inside.home}/.cargo/bin`],
    fetch: cargoWarming,
  },
  { programs: 'mvn', packages: ['maven'] },
  {
    programs: 'mvnw?',
    language: 'Java',
    packages: ['openjdk'],
    ecosystem: maven,
    borrows: /settings\.xml/,
    // Maven and Gradle fetch some plugins only as they come to use them, so nothing short of the command gets them all.
    fetch: (command) =>
      /\bmvnw? /.test(command) &&
      `${command.replace(/\bmvnw? /, '$&-Dmaven.test.failure.ignore ')} || true\n${removing('target', 'pom.xml')}`,
  },
  { programs: 'gradle', packages: ['gradle'] },
  {
    programs: 'gradlew?',
    language: 'Java',
    packages: ['openjdk'],
    key: ['**/*.gradle', '**/*.gradle.kts', '**/gradle.properties', '**/gradle/**'],
    fetch: (command) =>
      /\bgradlew? /.test(command) &&
      `${command.replace(/\bgradlew? /, '$&--no-daemon --continue ')} || true\n${removing('build', 'build.gradle*')}`,
  },
  {
    programs: 'ruby|bundle|gem|rake|rails|rspec',
    language: 'Ruby',
    // Gems with C extensions are built with the compilers that built Ruby.
    packages: ['ruby', 'c-compiler', 'cxx-compiler'],
    env: { GEM_HOME: `${inside.home}/.gem` },
    path: [`${inside.home}/.gem/bin`],
    key: ['**/Gemfile', '**/Gemfile.lock', '**/*.gemspec'],
  },
  { programs: 'php|phpunit|pest|phpstan|pint|composer', language: 'PHP', packages: ['php'] },
  { programs: 'composer', isMachines: true, key: ['**/composer.{json,lock}'] },
  {
    programs: 'dotnet',
    language: 'C#',
    packages: ['dotnet-sdk'],
    key: ['**/*.{csproj,fsproj,props,sln,slnx,slnf}', '**/{global.json,packages.lock.json,nuget.config,NuGet.config}'],
    fetch: (command, installs) =>
      /^dotnet (build|test)/.test(command) &&
      !installs.includes('dotnet restore') &&
      `dotnet restore ${/\S+\.(sln[fx]?|[cf]sproj)\b/.exec(command)?.[0] ?? ''}`.trim(),
  },
  { programs: 'cmake|ctest', language: 'C', packages: ['cmake', 'ninja'] },
  { programs: 'meson', language: 'C', packages: ['meson'] },
  { programs: 'gcc|g\\+\\+|clang|configure', language: 'C' },
  { programs: 'nc', isMachines: true },
  { programs: 'jq', packages: ['jq'] },
  { programs: 'shellcheck', packages: ['shellcheck'] },
];

/** The tools whose programs a script runs. */
export const toolsIn = (script: string): Tool[] =>
  tools.filter(({ programs }) => new RegExp(`(^|[\\s;&|(@]|(\\.|bin)/)(${programs})(\\s|$)`).test(script));

/** The languages of the programs that a script runs, or else of the packages that were set up for it. */
export function languagesOf(script: string, toolchain: readonly string[] = []): Language[] {
  const named = toolsIn(script).flatMap(({ language }) => language ?? []);
  const setUp = tools.filter(({ packages = [] }) =>
    toolchain.some((spec) => packages.includes(spec.split('=')[0] ?? '')),
  );
  return [...new Set(named.length > 0 ? named : setUp.flatMap(({ language }) => language ?? []))];
}

export const machinesProgramsIn = (script: string): string[] =>
  toolsIn(script).flatMap(({ programs, isMachines }) => (isMachines ? programs : []));
