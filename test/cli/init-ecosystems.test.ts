import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { draftPolicy } from '../../src/init/draft.ts';
import { goWarming } from '../../src/init/ecosystems/go.ts';
import { reportingFor } from '../../src/init/ecosystems/reports.ts';
import { cargoWarming } from '../../src/init/ecosystems/rust.ts';
import { toolchainEntry } from '../../src/init/ecosystems/versions.ts';
import { openFolder } from '../../src/init/folder.ts';
import { survey } from '../../src/init/survey.ts';
import { parsePolicy } from '../../src/policy/parse.ts';
import { checkNamed } from '../../src/policy/schema.ts';
import { writeFiles } from '../support/agent-turns.ts';
import { localProject } from '../support/local-project.ts';
import { scratch } from '../support/scratch.ts';

const unasked = (folder) => ({ ...folder, ask: async () => '', at: (dir) => unasked(folder.at(dir)) });

function folderOf(files, links = {}) {
  const root = writeFiles(scratch(), files);
  for (const [path, target] of Object.entries(links)) symlinkSync(target, join(root, path));
  return unasked(openFolder(root, Object.keys({ ...files, ...links })));
}

async function drafted(files, links) {
  const text = draftPolicy(await survey(folderOf(files, links)), { agent: 'claude', approvers: [], toolchains: true });
  const { policy } = parsePolicy(text);
  expect(policy, text).toBeDefined();
  const checks = Object.keys(policy.checks).map((name) => checkNamed(policy, name));
  return {
    ...policy,
    checks,
    commands: checks.map(({ dir = '.', run }) => `${dir}: ${run.replace(/ --junitxml.*/, '')}`),
  };
}

const node = (fields = {}) => JSON.stringify({ scripts: { test: 'check' }, ...fields });
const python = { 'backend/requirements.txt': 'six', 'backend/test_a.py': '' };
const uv = '[tool.uv.workspace]\nmembers = ["backend"]\n';
const member = { 'backend/pyproject.toml': '[project]', 'backend/tests/test_a.py': '' };
const django = { 'requirements.txt': '', 'manage.py': 'import django', 'shop/tests.py': 'def test_a(): pass' };

test.each([
  [
    'only apps/*',
    { 'apps/a/package.json': node(), 'apps/b/package.json': node() },
    ['apps/a: npm test', 'apps/b: npm test'],
  ],
  ['a workspace', { 'package.json': node({ workspaces: ['apps/*'] }), 'apps/a/package.json': node() }, ['.: npm test']],
  [
    'a workspace with no script of its own',
    { 'package.json': '{}', 'pnpm-workspace.yaml': '', 'apps/a/package.json': node() },
    ['.: pnpm --recursive --if-present run test'],
  ],
  [
    'a project beside a workspace',
    { 'package.json': node({ workspaces: ['apps/*'] }), 'api/package.json': node(), 'api/yarn.lock': '' },
    ['.: npm test', 'api: yarn test'],
  ],
  [
    'samples',
    {
      'package.json': node(),
      'examples/a/package.json': node(),
      'docs/package.json': node(),
      'src/__fixtures__/package.json': '{',
    },
    ['.: npm test'],
  ],
  [
    'a Cargo workspace in a subfolder',
    { 'core/Cargo.toml': '[workspace]', 'core/a/Cargo.toml': '' },
    [expect.stringMatching(/^core: { cargo test --no-fail-fast --offline --workspace /)],
  ],
  ['Bun', { 'package.json': node(), 'bun.lock': '' }, ['.: bun run test']],
  ['Django', django, ['.: python manage.py test']],
  ['Django with pytest', { ...django, 'pytest.ini': '' }, ['.: python -m pytest']],
  [
    'Django below its requirements',
    { 'requirements.txt': '', 'src/manage.py': 'import django', 'src/a/test_a.py': '' },
    ['src: python manage.py test'],
  ],
  [
    'a root tests.py',
    { 'requirements.txt': '', 'tests.py': 'def test_a(): pass' },
    [".: python -m pytest -o 'python_files=test*.py *_test.py'"],
  ],
  ["a member of uv's workspace", { 'pyproject.toml': uv, ...member }, ['backend: python -m pytest']],
  [
    'a workspace that configures pytest',
    { 'pyproject.toml': `${uv}[tool.pytest.ini_options]`, ...member },
    ['.: python -m pytest'],
  ],
  [
    'two environments',
    { 'requirements.txt': '', 'test_b.py': '', ...python },
    [".: python -m pytest --ignore='backend'", 'backend: . .venv/bin/activate && python -m pytest'],
  ],
])('the checks for %s', async (_name, files, commands) => {
  expect((await drafted(files)).commands).toEqual(commands);
});

test('each subfolder is set up in its place, with the versions that it or the root states', async () => {
  const { setup, toolchain } = await drafted({
    ...python,
    'frontend/package.json': node({ dependencies: { a: '1' } }),
    'frontend/bun.lock': '',
    '.nvmrc': 'v20',
    'backend/.python-version': '3.13',
  });
  expect(toolchain).toEqual(['nodejs=20', 'bun', 'python=3.13']);
  expect(setup.run).toMatch(/^\(cd 'frontend'\n {2}bun install --frozen-lockfile\n\)\n\(cd 'backend'\n/);
  expect(setup.key).toEqual(['frontend/**/package.json', 'frontend/bun.lock', 'backend/**/*requirements*.txt']);
});

test("a check skips another project's changes only if nothing leads there", async () => {
  const files = { ...python, 'frontend/package.json': node() };
  const whens = async (more, links) => (await drafted({ ...files, ...more }, links)).checks.map(({ when }) => when);
  expect(await whens({ 'frontend/a.js': 'fetch("/backend/items")' })).toEqual([['!backend'], ['!frontend']]);
  expect(await whens({ 'frontend/a.js': 'import "../backend/schema.json"' })).toEqual([undefined, ['!frontend']]);
  expect(await whens({ 'backend/a.py': 'HERE.parent / "frontend"' })).toEqual([['!backend'], undefined]);
  expect(await whens({}, { 'frontend/api': '../backend' })).toEqual([undefined, ['!frontend']]);
});

test("an application's asset build does not pass for its tests", async () => {
  const files = { 'composer.json': '{}', 'index.php': '', 'package.json': '{"scripts":{"build":"vite build"}}' };
  expect(await localProject(files).run(['init'])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('how to test PHP (composer.json)'),
  });
  const others = { 'api/Gemfile': '', 'api/a.rb': '', 'CMakeLists.txt': '', 'src/CMakeLists.txt': '', 'src/a.c': '' };
  expect((await survey(folderOf(others))).unknown).toEqual(['Ruby (api/Gemfile)', 'C or C++ (CMakeLists.txt)']);
});

test("a subfolder's tests are reported from outside it", async () => {
  const project = localProject({
    'apps/web/package.json': node({ scripts: { test: 'node --test' } }),
    'apps/web/a.test.js': 'require("node:test")("a", () => {});',
  });
  const ran = await project.run(['init', '--run', '--approvers', 'me'], {
    env: { COUNTERSIGN_TOOLCHAIN_CHANNEL: 'off' },
  });
  expect(ran.stdout, ran.stderr).toMatch(/✓ test \(.*1 test\)/);
});

test('a report cannot lie outside the repository', () => {
  const policy = (report) =>
    parsePolicy(
      JSON.stringify({
        version: 1,
        checks: { a: { run: 'x', dir: 'web', report } },
        profiles: { fix: { agent: 'claude', verify: ['a'] } },
      }),
    ).policy;
  expect(['../a.xml', '../../a.xml', 'a/../../../a.xml'].map((report) => Boolean(policy(report)))).toEqual([
    true,
    false,
    false,
  ]);
});

test.each([
  [
    'nodejs',
    {
      'v22.21.0': '22.21.0',
      '20.x': '20',
      'lts/*': '24',
      'lts/-1': '22',
      'lts/Iron': '20',
      '^22.21.0': '22',
      '>=23 <24': '23',
      node: '',
    },
  ],
  ['python', { '3.x': '3', '>=3.9,<3.12': '3.11', '3.13-dev': '3.13', '==3.10.*': '3.10' }],
  ['openjdk', { 'temurin-21.0.2+13': '21', 1.8: '8' }],
  ['go', { '1.24.x': '1.24', '~1.22.1': '1.22', '^1.22': '1', stable: '' }],
  ['ruby', { 'ruby-3.3.4': '3.3.4', '~> 3.2.0': '3.2' }],
  ['rust', { 'nightly-2025-01-01': '' }],
])('a version of %s is understood however it is stated', (name, versions) => {
  for (const [stated, version] of Object.entries(versions))
    expect(toolchainEntry(name, stated), stated).toBe(version ? `${name}=${version}` : name);
});

test.each([
  ['uv run pytest -x\n', /^uv run pytest -x --junitxml=\S+$/],
  ['pytest | tee log', /^export PYTEST_ADDOPTS=.*\npytest \| tee log\n$/],
  ['bash scripts/test.sh', /^export PYTEST_ADDOPTS=/],
  ['npm run unit', /^npm run unit -- --reporter=default/],
  ['npm run unit -- --coverage', /^npm run unit -- --coverage --reporter=default/],
  ['pnpm unit', /^pnpm unit --reporter=default/],
  ['npx jest --ci', /\nnpx jest --ci --reporters=default/],
  ['go test -race ./...', /gotestsum --junitfile \S+ -- -race \.\/\.\.\.$/],
  ['cargo test -- --nocapture', /^{ cargo test --no-fail-fast -- --nocapture 2>&1 .* tee /],
  ['./gradlew build', /^\.\/gradlew build$/],
  ['php artisan test', /test --log-junit /],
  ['pip install pytest', undefined],
  ['cat pytest.ini', undefined],
  ['npm run lint', undefined],
  ['./mvnw -DskipTests package', undefined],
])('a report for %j', (run, edited) => {
  const folder = folderOf({
    'package.json': node({ scripts: { unit: 'vitest run', lint: 'eslint' } }),
    'scripts/test.sh': 'coverage run -m pytest tests/',
  });
  expect(reportingFor(run, folder)?.edit(run)).toEqual(edited && expect.stringMatching(edited));
});

test.each([
  ['go test -v -race -tags unit ./x', 'go test -race -tags unit -run=NONE ./... >/dev/null || true'],
  ['golangci-lint run --verbose', 'golangci-lint run --verbose >/dev/null 2>&1 || true'],
  ['cargo test --features a -- --nocapture', 'cargo test --features a --no-run || true'],
  ['cargo clippy -- -Dwarnings', 'cargo clippy -- -Dwarnings || true'],
  ...['golangci-lint run --fix', 'cargo clippy --fix', 'cargo test --doc', 'cargo build'].map((line) => [line, '']),
])('what setup compiles for `%s`', (command, step) => {
  expect((goWarming(command) || cargoWarming(command) || '').split('\n')[0]).toBe(step);
});
