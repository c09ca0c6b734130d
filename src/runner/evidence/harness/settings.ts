import jsTokens from 'js-tokens';
import { parse as parseJsonc } from 'jsonc-parser';
import { parse as parseToml } from 'smol-toml';
import { pathMatcher } from '../../../formats/paths.ts';

/** The parts of a file that decide how a check runs, by the name that a person knows them by. '' is the whole file. */
export type Parts = Record<string, unknown>;

/** `words` are those of the check's command and of what it calls. `scripts` are the file's own that the command names. */
export type Usage = { path: string; words: ReadonlySet<string>; scripts: string[] };
export type Reader = (text: string, usage: Usage) => Parts;

const lines = (text: string): string[] => text.match(/^.*\S/gm) ?? [];

const codeTokens = (text: string): string[] =>
  [...jsTokens(text)]
    .filter(({ type, value }) => !/Comment|WhiteSpace|LineTerminator/.test(type) && value !== ';')
    .map(({ type, value }) => (type === 'StringLiteral' ? `"${value.slice(1, -1)}"` : value))
    .filter((value, index, all) => value !== ',' || !/^[\])}]$/.test(all[index + 1] ?? ''));

/** Apart from layout and comments. */
export const wholeFile: Reader = (text, { path }) => {
  if (/\.json$/.test(path) && text) return { '': parseJsonc(text) };
  if (/\.[cm]?[jt]s$/.test(path)) return { '': codeTokens(text) };
  return { '': lines(text).filter((line) => !/^\s*# /.test(line) || line.includes('coding')) };
};

const picked = (value: unknown, keys: string[]): Parts =>
  Object.fromEntries(keys.map((key) => [key, key.split('.').reduce((inner, name) => Object(inner)[name], value)]));

const packageParts: Reader = (text, { words, scripts }) => {
  const manifest = Object(parseJsonc(text));
  const tools = 'jest ava mocha c8 nyc tap xo tsd prettier standard wireit eslintConfig eslintIgnore'.split(' ');
  const isUsed = (key: string) => key === 'jest' || words.has(key.replace(/[A-Z].*/, ''));
  // A new version of a tool is a dependency like any other. Another package under its name is not.
  const swapped = ['dependencies', 'devDependencies', 'overrides', 'resolutions'].flatMap((key) =>
    Object.entries(Object(manifest[key]))
      .filter(([name, source]) => words.has(name) && /^(?!catalog:|workspace:)(\w+:|.*\/)/.test(String(source)))
      .map(([name, source]) => [`${key}.${name}`, source]),
  );
  const named = scripts.map((name) => [`scripts.${name}`, manifest.scripts?.[name]]);
  return { ...Object.fromEntries([...named, ...swapped]), ...picked(manifest, tools.filter(isUsed)) };
};

const pyprojectParts: Reader = (text, { words }) => {
  const tools = 'ruff mypy pyright pylint black isort coverage tox poe hatch.envs pdm.scripts'.split(' ');
  const used = tools.filter((key) => words.has(key.replace(/\..*/, '')) || (key === 'coverage' && words.has('--cov')));
  return picked(parseToml(text), ['tool.pytest', 'project.entry-points.pytest11', ...used.map((key) => `tool.${key}`)]);
};

const cargoParts: Reader = (text, { words }) => {
  const manifest = parseToml(text);
  const targets = ['lib', 'bin', 'test'].flatMap((kind) =>
    [manifest[kind] ?? []].flat().flatMap((target) => {
      const { name, ...keys } = Object(target);
      const switches = ['test', 'doctest', 'harness', 'required-features'];
      return switches.map((key) => [[kind, name, key].filter(Boolean).join('.'), keys[key]]);
    }),
  );
  const keys = ['package.autotests', 'profile.test', 'workspace.default-members', 'workspace.exclude'];
  const lints = words.has('clippy') ? ['lints', 'workspace.lints'] : [];
  return { ...Object.fromEntries(targets), ...picked(manifest, [...keys, ...lints]) };
};

/** The other keys of npm and pnpm matter only to publishing, or to which versions get installed. */
const shellKeys: Reader = (text) => ({
  '': lines(text).filter((line) =>
    /^[\s"']*(script|shell|node.?(options|version)|enable.?pre|ignore.?scripts|if.?present|(global.?)?pnpmfile|bail|extra.?bin|workspace|(user|global)config)/i.test(
      line,
    ),
  ),
});

const configurations = [
  '{jest,babel,vite,vitest,ava,playwright,nyc,eslint,xo,prettier,node}.config.*',
  '{vitest.{workspace,projects},karma.conf,.pnpmfile,.golangci}.*',
  '.{babel,mocha,tap,c8,nyc,eslint,oxlint,prettier,coverage,pylint}rc*',
  '{.{eslint,prettier}ignore,.xo-config*,mocha.opts,bunfig.toml,biome.json*,tsconfig*.json,{turbo,nx,lerna}.json}',
  '{conftest.py,{site,user}customize.py,{,.}{pytest,mypy}.ini,{,.}{pytest,ruff}.toml,.flake8,pylintrc}',
  '{.cargo/config*,.config/nextest.toml,{,.}{clippy,rustfmt}.toml,junit-platform.properties,.rspec,phpunit.xml*}',
  '{node_modules,.venv,venv,.yarn/plugins}/**',
];

const readers: [globs: string[], reader: Reader][] = [
  [configurations, wholeFile],
  [['package.json'], packageParts],
  [['.npmrc', 'pnpm-workspace.yaml'], shellKeys],
  [['pyproject.toml'], pyprojectParts],
  [['Cargo.toml'], cargoParts],
  [['go.mod'], (text) => ({ replace: text.match(/=>\s*\.\S*/g) })],
  [['*_test.go'], (text) => ({ TestMain: /^func\s+TestMain\b.*?(^\}|$(?!.))/ms.exec(text)?.[0].replace(/\s+/g, '') })],
];
const matchers = readers.map(([globs, reader]) => ({ reader, matches: pathMatcher(globs.map((one) => `**/${one}`)) }));

/** How to compare a well-known configuration file. Those among fixtures are the input of a test. */
export const readerOf = (path: string): Reader | undefined =>
  /(^|\/)(testdata|_*fixtures_*)\/(?!(.*\/)?conftest\.py$)/.test(path)
    ? undefined
    : matchers.find(({ matches }) => matches(path))?.reader;
