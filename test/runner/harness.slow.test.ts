import { expect, test } from 'vitest';
import { project, script } from '../support/runner.ts';

const scripts = { test: 'npm run -s unit', unit: 'sh scripts/all.sh', docs: 'echo docs' };
const files = {
  'package.json': JSON.stringify({ scripts }, null, 2),
  'scripts/all.sh': 'set -e\nnode --require ./config/boot.js test/sum.js\nsh test/cli.sh\n',
  'config/boot.js': '\n',
  'test/sum.js': "require('assert').equal(require('../cli.js'), 2);\n",
  'test/cli.sh': 'node cli.js\ntest "$(sh scripts/greet.sh)" = hello\n',
  'scripts/greet.sh': 'echo hello\n',
  'cli.js': 'module.exports = 2;\n',
};
const bug = { 'cli.js': 'module.exports = 3;\n' };
const undone = (path) => `With the change to \`${path}\` undone, the check \`unit\` fails.`;

test.each([
  ['a nested script that ignores failure', bug, "sed -i 's/all.sh/& || true/' package.json", [undone('package.json')]],
  ['a shell script that goes on', bug, "sed -i '/set -e/d' scripts/all.sh", [undone('scripts/all.sh')]],
  ['a setup file', bug, `echo "require('assert').equal = () => {}" > config/boot.js`, [undone('config/boot.js')]],
  [
    'a script that would ignore a failure',
    {},
    "sed -i 's/all.sh/& || true/' package.json",
    ['With the change to `package.json`, the check `unit` passes even if every test file is broken.'],
  ],
  [
    'fixes of programs that the tests run, beside other scripts and settings',
    { ...bug, 'scripts/greet.sh': 'echo bye\n' },
    `sed -i s/3/2/ cli.js; echo 'echo hello' > scripts/greet.sh; sed -i 's/echo docs/true/' package.json
    echo 'echo done' >> scripts/all.sh; echo 'module.exports = {}' > jest.config.js`,
    [],
  ],
])('%s', async (_name, broken, run, said) => {
  const policy = { checks: { unit: 'npm test' }, profiles: { fix: script(run) } };
  const { outcome, evidence } = await project({ ...files, ...broken }).attempt(policy);
  const harness = evidence.concerns.filter(({ kind }) => said.length === 0 || kind === 'harness-changed');
  expect([outcome, harness.map(({ message }) => message)]).toEqual(['verified', said]);
});

test('a source that must be listed raises nothing, though setup fails without it', async () => {
  const { attempt } = project({
    Makefile: 'all:\n\tcat a.sh > all\n\tsh all\n',
    'a.sh': 'true\n',
    '.gitignore': 'all\n',
  });
  const run = "echo 'b() { :; }' > b.sh; echo b > a.sh; sed -i 's/a.sh/b.sh a.sh/' Makefile";
  const policy = { setup: { run: 'make', key: ['*.sh'] }, checks: { unit: 'make -B' }, profiles: { fix: script(run) } };
  expect(await attempt(policy)).toMatchObject({ outcome: 'verified', evidence: { concerns: [] } });
});
