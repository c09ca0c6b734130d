/** @module-tag registry */
// A small project of each kind, with a dependency from its real registry, from `init --run` to a verified change,
// and to a failing test that its own runner's report names.
import { expect, test } from 'vitest';
import { adopt } from '../support/adopt.ts';

const nodeProject = (fields, { head = 'const test = require("node:test");', ...more } = {}) => ({
  'package.json': JSON.stringify({
    name: 'app',
    dependencies: { ms: '2.1.3' },
    scripts: { test: 'node --test' },
    ...fields,
  }),
  'code.js': 'exports.minute = require("ms")("1m");\n',
  'code.test.js': `${head}
  test.skip("an hour", () => {});
  test("a minute", () => {
    require("assert").equal(require("./code.js").minute, 60000);
    console.log("on", process.version);
  });`,
  '.gitignore': 'node_modules\n',
  ...more,
});
const runBy = (tool, version, flags = '') => ({
  devDependencies: { [tool]: version },
  scripts: { test: tool + flags },
});
const pythonProject = (more) => ({
  'app.py': 'import six\nTEXT = six.ensure_str(b"a")\n',
  'test_app.py': 'import app\ndef test_text():\n    assert app.TEXT == "a"\n',
  ...more,
});
const pyproject = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\ndependencies = ["six"]\n';
const npmLock = JSON.stringify({
  lockfileVersion: 3,
  packages: { '': { dependencies: { ms: '2.1.3' } }, 'node_modules/ms': { version: '2.1.3' } },
});
const dependency = (group, name, version) =>
  `<dependency><groupId>${group}</groupId><artifactId>${name}</artifactId><version>${version}</version></dependency>`;
const plugin = (name, version) =>
  `<plugin><artifactId>maven-${name}-plugin</artifactId><version>${version}</version></plugin>`;

const projects = {
  npm: [
    nodeProject({}, { '.nvmrc': '24\n', 'package-lock.json': npmLock }),
    'code.js',
    'on v24.',
    's/1m/2m/',
    'a minute',
  ],
  pnpm: [
    nodeProject(
      { packageManager: 'pnpm@10.33.0', engines: { node: '>=20' }, ...runBy('vitest', '3.2.4', ' run --globals') },
      { head: '' },
    ),
    'code.js',
    'on v22.',
    's/1m/2m/',
    'a minute',
  ],
  yarn: [
    nodeProject({ packageManager: 'yarn@1.22.22', ...runBy('jest', '29.7.0') }, { head: '' }),
    'code.js',
    `on ${process.version}`,
    's/1m/2m/',
    'a minute',
  ],
  pip: [pythonProject({ 'requirements.txt': 'six\n' }), 'app.py', '1 passed', 's/"a"/"b"/', 'test_text'],
  uv: [
    pythonProject({ 'pyproject.toml': `${pyproject}[dependency-groups]\ntest = ["pytest"]\n[tool.uv]\n` }),
    'app.py',
    '1 passed',
  ],
  'uv with a lockfile': [
    {
      'pyproject.toml': pyproject.replace('"six"', ''),
      'uv.lock':
        'version = 1\nrequires-python = ">=3.10"\n[[package]]\nname = "app"\nversion = "1"\nsource = { virtual = "." }\n',
      'test_app.py': 'def test_sum():\n    assert 1 + 1 == 2\n',
    },
    'test_app.py',
    '1 passed',
  ],
  Poetry: [
    pythonProject({ 'pyproject.toml': `${pyproject}[tool.poetry]\npackage-mode = false\n` }),
    'app.py',
    '1 passed',
  ],
  Go: [
    {
      'go.mod': 'module example.com/app\n\ngo 1.19\n\nrequire github.com/google/uuid v1.6.0\n',
      'go.sum': `github.com/google/uuid v1.6.0 h1:NIvaJDMOsjHA8n1jAhLSgzrAzy1Hgr+hNrb57e+94F0=
github.com/google/uuid v1.6.0/go.mod h1:TIyPZe4MgqvfeYDBFedMoGGpEw/LqOeaOT+nhxU+yHo=\n`,
      'app.go': 'package app\n\nimport "github.com/google/uuid"\n\nvar Zero = uuid.Nil.String()\n',
      'app_test.go':
        'package app\n\nimport "testing"\n\nfunc TestZero(t *testing.T) {\n\tif len(Zero) != 36 {\n\t\tt.Fail()\n\t}\n}\n',
    },
    'app.go',
    'DONE 1 tests',
    's/String()/URN()/',
    'TestZero',
  ],
  Cargo: [
    {
      'Cargo.toml': '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n\n[dependencies]\nitoa = "1"\n',
      'src/lib.rs': '#[test]\nfn seven() { assert_eq!(itoa::Buffer::new().format(7), "7"); }\n',
      '.gitignore': 'target\nCargo.lock\n',
    },
    'src/lib.rs',
    '1 passed',
    's/(7)/(8)/',
    'seven',
  ],
  nextest: [
    {
      'Cargo.toml': '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n',
      '.config/nextest.toml': '[profile.default]\nfail-fast = false\n',
      'src/lib.rs': 'mod sums { #[test]\nfn seven() { assert_eq!(3 + 4, 7); } }\n',
      '.gitignore': 'target\nCargo.lock\n',
    },
    'src/lib.rs',
    '1 passed',
    's/7/8/',
    'sums::seven',
  ],
  Maven: [
    {
      'pom.xml': `<project><modelVersion>4.0.0</modelVersion>
        <groupId>example</groupId><artifactId>app</artifactId><version>1</version>
        <properties><maven.compiler.release>17</maven.compiler.release></properties>
        <dependencies>${dependency('junit', 'junit', '4.13.2')}</dependencies>
        <build><plugins>${plugin('resources', '3.3.1')}${plugin('compiler', '3.13.0')}${plugin('surefire', '3.2.5')}</plugins></build>
      </project>`,
      'src/test/java/AppTest.java':
        'public class AppTest { @org.junit.Test public void adds() { org.junit.Assert.assertEquals(2, 1 + 1); } }\n',
      '.gitignore': 'target\n',
    },
    'src/test/java/AppTest.java',
    'Tests run: 1',
    's/(2/(3/',
    'AppTest.adds',
  ],
};

/** How an agent adds a dependency and a test that needs it, and the files that this changes. */
const additions = {
  npm: [
    `npm install slugify@1.6.6; echo 'require("slugify");' >> code.test.js`,
    ['code.test.js', 'package-lock.json', 'package.json'],
  ],
  'uv with a lockfile': [
    "uv add idna; if grep index pyproject.toml; then exit 1; fi; echo 'import idna' >> test_app.py",
    ['pyproject.toml', 'test_app.py', 'uv.lock'],
  ],
  Go: [
    `printf 'package app\\n\\nimport _ "github.com/google/go-cmp/cmp"\\n' > cmp_test.go; go get github.com/google/go-cmp@v0.6.0`,
    ['cmp_test.go', 'go.mod', 'go.sum'],
  ],
};

test.each(Object.keys(projects))('%s', { timeout: 600_000 }, async (name) => {
  const [files, source, printed, breaks, failing] = projects[name];
  const { run, policy } = await adopt(files);
  const result = await run(`echo >> ${source}`);
  expect(result).toMatchObject({
    outcome: 'verified',
    setup: 'cached',
    change: { files: [{ path: source }] },
    concerns: [],
  });
  expect(result.checks[0].output).toContain(printed);
  if (breaks) {
    expect(result.checks[0].tests).toEqual({ passed: 1, failed: 0, skipped: 'code.test.js' in files ? 1 : 0 });
    const broken = await run(`sed -i '${breaks}' ${source}`);
    expect(broken.failure.cause).toBe(`1 test fails: \`${failing}\`. The check test failed.`);
    expect(broken.checks[0]).toMatchObject({ failsOnBase: false, failing: [{ message: expect.stringMatching(/\w/) }] });
  }
  if (!additions[name]) return;
  const [adds, paths] = additions[name];
  if (name === 'Go') {
    // Setup runs again on the change, and would spend a minute on compiling. Listing needs the modules just as well.
    policy.setIn(['setup', 'run'], 'go mod download');
    for (const check of ['test', 'vet']) policy.setIn(['checks', check], 'go list -deps -test ./...');
  }
  if (name === 'uv with a lockfile') {
    const stale = await run(`sed -i 's/^dependencies = .*/dependencies = ["idna"]/' pyproject.toml`);
    expect(stale.outcome).not.toBe('verified');
    expect(stale.failure.cause).toContain('uv.lock');
  }
  const added = await run(adds);
  expect(added, JSON.stringify(added)).toMatchObject({
    outcome: 'verified',
    change: { files: paths.map((path) => ({ path })) },
  });
});
