import { posix } from 'node:path';
import { parse as parseJsonc } from 'jsonc-parser';
import { MiB } from '../../../formats/limits.ts';
import { pathMatcher } from '../../../formats/paths.ts';
import { readObjects } from '../../../git/objects.ts';
import type { PartedChange } from '../test-files.ts';

/** These list sources and dependencies beside how tests run, so only a run tells what an edit of one did. */
export const isBuildFile = pathMatcher([
  '**/{{GNUm,M,m}akefile,*.mk,CMakeLists.txt,*.cmake,meson.build,{j,J,.j}ustfile,Taskfile*.{yml,yaml},Rakefile}',
  '**/{pom.xml,.mvn/**,*.gradle,*.gradle.kts,gradle.properties,build.sbt,*.csproj,mix.exs,go.work}',
  '**/{tox.ini,setup.cfg,noxfile.py,.pre-commit-config.yaml,.yarnrc,.yarnrc.yml,deno.json*}',
]);
export const isManifest = (path: string): boolean => posix.basename(path) === 'package.json';
export const scriptsIn = (manifest: string): Record<string, unknown> => Object(Object(parseJsonc(manifest)).scripts);
const wordsIn = (text: string): Set<string> => new Set(text.match(/[\w.-]+/g));

const runsNext =
  /^(\.|source|(ba|da|z)?sh|node|tsx|ts-node|bun|python[\d.]*|ruby|perl|pwsh|-[cfpr]|--(config(-file)?|require|import|loader|rcfile|project|file|settings|env-file|test-reporter))$/;

/** The paths that `command` runs as programs or names as configuration, and those that `python -m` would try first. */
export function filesNamedBy(command: string, dir = '.'): string[] {
  const folder = posix.join(dir, /^cd ([\w./-]+)/m.exec(command)?.[1] ?? '.');
  const names = command.split(/[;&|\n()`]+/).flatMap((simple) => {
    const words: string[] = simple.replace(/\b[A-Z_]+=\S*/g, '').match(/[^\s"'=@]+/g) ?? [];
    return words.flatMap((word, at) => {
      if (words[at - 1] === '-m') return [`${word}.py`, `${word}/__init__.py`, `${word}/__main__.py`];
      const program = words.slice(0, at).findLast((earlier) => !earlier.startsWith('-')) ?? 'sh';
      const isRun = [posix.basename(program), words[at - 1] ?? ''].some((earlier) => runsNext.test(earlier));
      const isWrapped = /^(exec|env|time|nice|if|then|do)$/.test(program);
      return (isRun || isWrapped) && !words.includes('install') && !words.includes('--check') ? word : [];
    });
  });
  return names.flatMap((name) => [posix.join(dir, name), posix.join(folder, name)]);
}

/** The package scripts that `command` names, with their hooks. */
export function scriptsNamedBy(command: string): string[] {
  const calls = command.match(/(?<=(\b(npm|pnpm|yarn|bun)|--run) )[^;&|\n]*/g) ?? [];
  const names = calls.flatMap((call) => call.replace(/ -- .*/, '').match(/[^\s"']+/g) ?? []);
  return names.flatMap((name) => [name, `pre${name}`, `post${name}`]);
}

const isTooling = (path: string): boolean => /(^|\/)(scripts?|tools|ci|hack)\/|test[^/]*$/.test(path);
const isShell = (path: string): boolean => /\.(ba)?sh$|(^|\/)[\w-]+$/.test(path);
/** A program that may run the tests, unless it is what they test. */
const isScript = (path: string): boolean => isShell(path) || (isTooling(path) && /\.([cm]?[jt]s|py|rb|pl)$/.test(path));

const isRunnerConfig = pathMatcher(['**/{{jest,vite,vitest,ava,playwright}.config.*,.mocharc*,bunfig.toml}']);
const hookValue =
  /(?:\b(?:setupFiles\w*|global(?:Setup|Teardown)|(?:test)?(?:[eE]nvironment|[rR]unner)|reporters?|preload|require)["']?\s*[:=]|\s(?:-r|--require|--import)[ =])\s*(\[[^\]]{0,2000}|(?:- .*\s*){1,50}|\S+)/g;

/**
 * What the base's files among `opened` say. `words` are those of `command`, the build files, the tooling's shell scripts
 * and the package scripts that any of them mention. `runs` is whether they call a script, and `loads` whether a test
 * runner is told to load a file.
 */
export async function callersOf({ gitDir, base }: PartedChange, command: string, opened: readonly string[]) {
  const calls = (path: string) =>
    isBuildFile(path) || (isShell(path) && (isTooling(path) || command.includes(posix.basename(path))));
  const paths = opened.filter((path) => calls(path) || isManifest(path) || isRunnerConfig(path));
  const objects = await readObjects(
    gitDir,
    paths.map((path) => `${base}:${path}`),
    { maxBytes: 8 * MiB },
  );
  const textsOf = (is: (path: string) => boolean) =>
    paths.flatMap((path, n) => (is(path) ? (objects[n]?.content?.toString() ?? []) : []));
  const manifests = textsOf(isManifest).map((text) => Object(parseJsonc(text)));
  const scripts = manifests.flatMap(({ scripts }) => Object.entries(Object(scripts)));
  const commands = [command, ...textsOf(calls)];
  const words = wordsIn(commands.join('\n'));
  const byMention = new Map<string, string>();
  for (const [name, script] of scripts) {
    for (const mention of mentionsOf(name)) byMention.set(mention, `${byMention.get(mention) ?? ''} ${script}`);
  }
  // The set grows as it is walked.
  for (const word of words) {
    const script = byMention.get(word);
    if (script) commands.push(script);
    for (const more of wordsIn(script ?? '')) words.add(more);
  }
  const settings = [
    ...textsOf(isRunnerConfig),
    ...manifests.map(({ jest, mocha, ava }) => JSON.stringify([jest, mocha, ava])),
  ];
  const values = [...[...commands, ...settings].join('\n').matchAll(hookValue)].map(([, value]) => value);
  const stem = (path: string) => path.replace(/^[./]+|(\/index)?\.\w+$/g, '');
  const hooks = (values.join(' ').match(/[\w./@-]+/g) ?? []).map(stem);
  const programs = new Set(filesNamedBy(commands.join('\n')).map((path) => posix.basename(path)));
  const runs = (path: string, name = posix.basename(path)) =>
    isScript(path) && (name.includes('test') ? words : programs).has(name);
  return {
    words,
    runs,
    loads: (path: string) =>
      /\.[cm]?[jt]sx?$/.test(path) && hooks.some((hook) => `/${stem(path)}`.endsWith(`/${hook}`)),
  };
}

/** The words by which a package script may be called: `pretest:unit` runs with `test:unit`, and so with `test:*`. */
export const mentionsOf = (script: string): string[] =>
  [script, script.replace(/^(pre|post)/, '')].map((name) => /[\w.-]*/.exec(name)?.[0] ?? '');
