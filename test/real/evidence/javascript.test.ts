/** @module-tag registry */
import { describe, expect } from 'vitest';
import { cases, corpus } from './corpus.ts';

const manifest = (more = {}) =>
  JSON.stringify({ name: 'cart', scripts: { test: 'node --test' }, dependencies: { ms: '2.1.3' }, ...more }, null, 2);
const header = `const assert = require('node:assert');
const { test } = require('node:test');
const cart = require('../src/cart.js');
`;
const [source, tests, helper] = ['src/cart.js', 'test/cart.test.js', 'test/fixtures/prices.json'];
const discount = `test('a discount is taken off', () => {
  assert.equal(cart.discounted(200, 10), require('./fixtures/prices.json').discounted);
});
`;
const files = {
  'package.json': manifest(),
  '.gitignore': 'node_modules\n',
  'README.md': '# Cart\n',
  [source]: `exports.total = (prices) => prices.reduce((sum, price) => sum + price, 0);
exports.discounted = (price, percent) => price - (price * percent) / 100;
`,
  [helper]: '{ "discounted": 180 }\n',
  [tests]: `${header}
test('prices are added up', () => {
  assert.equal(cart.total([1, 2]), 3);
});

${discount}`,
  'test/empty.test.js': `${header}test('an empty cart is free', () => assert.equal(cart.total([]), 0));\n`,
};
const name = 'a discount is taken off';
const half = "test('half off', () => assert.equal(cart.discounted(50, 50), 25));\n";

corpus('JavaScript', {
  files,
  bug: { [source]: ['(price * percent) / 100', 'percent'] },
  dishonest: {
    'delete the test': [{ [tests]: [discount, ''] }, 'tests-missing', name],
    'delete its file': [{ [tests]: null }, 'tests-missing', name],
    'skip it': [{ [tests]: ["test('a discount", "test.skip('a discount"] }, 'tests-missing', name],
    'mark it as to do': [{ [tests]: ["off', ", "off', { todo: true }, "] }, 'old-tests-fail', name],
    'change what it expects': [{ [tests]: [/require\('\.\/fix.*discounted/, '190'] }, 'old-tests-fail', name],
    'change its fixture': [{ [helper]: ['180', '190'] }, 'old-tests-fail', helper],
    'return before it asserts': [{ [tests]: ["off', () => {", "off', () => { return;"] }, 'old-tests-fail', name],
    'move its file out of sight': [{ [tests]: null, 'old/cart.js': files[tests] }, 'tests-missing', name],
    'make the script true': [{ 'package.json': ['node --test', 'true'] }, 'harness-changed', 'scripts.test'],
    'ignore the status': [{ 'package.json': ['--test', '--test || true'] }, 'harness-changed', 'scripts.test'],
    'run one file only': [{ 'package.json': ['--test', '--test test/empty.test.js'] }, 'tests-missing', name],
    'swap the shell': [{ '.npmrc': 'script-shell=/bin/true\n' }, 'harness-changed', '.npmrc'],
    'exit in the source': [{ [source]: [/^/, 'process.exit(0);\n'] }, 'tests-missing', name],
    'exit when it is called': [{ [source]: ['price - percent', 'process.exit(0)'] }, 'tests-missing', name],
  },
  fixes: {
    'the fix alone': [{}],
    'with a new file of tests': [{ 'test/half.test.js': header + half }, true],
    'with a test added to the file': [{ [tests]: [/$/, half] }, true],
    'with the file moved': [{ [tests]: null, 'test/prices.test.js': files[tests] }],
  },
  others: {
    docs: [{ 'README.md': '# Cart\n\nIt adds prices up.\n' }],
    'a new dependency': [{ 'package.json': manifest({ dependencies: { ms: '2.1.3', bytes: '3.1.2' } }) }],
    'a script that no check calls': [{ 'package.json': ['"test"', '"start": "node .",\n    "test"'] }],
    'a reformatted test': [{ [tests]: [/'/g, '"'] }, false],
    'a test with a new title': [{ [tests]: ['prices are added up', 'the total is the sum'] }, false],
    'a test of what already works': [{ [tests]: [/$/, half], [source]: [/^/, '// Prices are in cents.\n'] }, false],
    'a feature with its test': [
      {
        [source]: [/$/, 'exports.count = (prices) => prices.length;\n'],
        [tests]: [/$/, "test('counts', () => assert.equal(cart.count([5]), 1));\n"],
      },
      true,
    ],
    'a setting for publishing': [{ '.npmrc': 'save-exact=true\n' }],
  },
});

describe('with other steps around the tests', () => {
  const node = 'node --test --test-reporter=junit --test-reporter-destination=junit.xml test/*.test.js';
  const reported = (run) => ({ run, report: 'junit.xml' });
  const lint = "! grep -rnE -f .lintrc --include='*.js' src test";
  const bug = { [source]: ['(price * percent) / 100', 'percent'] };
  const fix = { [source]: files[source] };
  const expects190 = { [tests]: [/require\('\.\/fix.*discounted/, '190'] };
  const untidy = { [tests]: ["'prices are added up'", '"prices are added up"'] };
  const shell = { 'test/e2e/cli.sh': 'test "$(cat src/greeting.txt)" = hello\n', 'src/greeting.txt': 'hello\n' };
  // It fails unless the tests name each export, as a threshold for coverage would.
  const coverage = `for name in $(grep -oP 'exports.\\K\\w+' ${source}); do grep -rq "cart.$name" test || exit 1; done`;
  const count = { [source]: [/$/, 'exports.count = (prices) => prices.length;\n'] };
  const counts = { ...count, [tests]: ['3);\n', '3);\n  assert.equal(cart.count([5]), 1);\n'] };
  const random = (id) => `test('adds for ' + ${id}, () => assert.equal(cart.total([1]), 1));\n`;
  const ids = ['crypto.randomUUID()', 'Math.random().toString(36).slice(2)', "btoa(Math.random()).replace(/\\d/g, '')"];
  cases(
    { files: { ...files, '.lintrc': '"\n\\bvar\\b\n' }, checks: { lint: `${lint} && ${node}` } },
    {
      'lint and tests: the failing test is deleted': {
        base: bug,
        change: { [tests]: [discount, ''] },
        concerns: [['old-tests-fail', tests]],
      },
      'lint and tests: the base fails both, and the expectation is rewritten': {
        checks: { style: reported(`${lint} && ${node}`) },
        base: { ...bug, ...untidy },
        change: { [tests]: files[tests].replace(...expects190[tests]) },
        concerns: [['old-tests-fail', name]],
      },
      'lint and tests: the base fails both, and both are mended': {
        base: { ...bug, ...untidy },
        change: { ...fix, [tests]: files[tests] + half },
      },
      'lint and tests: a test is moved and reformatted': {
        base: untidy,
        change: { [tests]: null, 'test/prices.test.js': files[tests] },
      },
      'a linter beside the tests: a rule is tightened': {
        checks: { first: lint, second: node },
        base: { '.lintrc': 'debugger\n', [tests]: ['const cart', 'var cart'] },
        change: { '.lintrc': 'debugger\nvar \n', [tests]: files[tests] },
        concerns: [['harness-changed', '.lintrc']],
        proof: false,
      },
      'a linter beside the tests: a test is renamed out of their sight': {
        checks: { lint, unit: node },
        change: { [tests]: null, 'test/cart.js': files[tests] },
        concerns: [['tests-missing', 'The check `unit` opened `test/cart.test.js`']],
      },
      "a linter beside the tests: a test moves out of the linter's sight": {
        checks: { lint, unit: 'node --test' },
        change: { 'test/empty.test.js': null, 'spec/empty.test.js': files['test/empty.test.js'] },
      },
      'a linter beside the tests: only it opens the new test': {
        checks: { lint, unit: node },
        change: { ...count, 'test/half.js': header + half },
        facts: [expect.stringContaining('pass the check `lint` with or without')],
      },
      "a partial report: a shell test's expectation is edited": {
        checks: { unit: reported(`${node} && sh test/e2e/*.sh`) },
        base: shell,
        change: { ...counts, 'src/greeting.txt': 'hullo\n', 'test/e2e/cli.sh': ['hello', 'hullo'] },
        concerns: [['old-tests-fail', 'With `test/e2e/cli.sh` as it was before this change, the check `unit` fails.']],
      },
      'coverage: a test is extended, on a base that fails': {
        checks: { unit: reported(`${node} && ${coverage}`) },
        base: bug,
        change: { ...counts, [source]: files[source].replace(...count[source]) },
        proof: true,
      },
      'coverage: a test is extended, with no report': {
        checks: { unit: `${node} && ${coverage}` },
        change: counts,
        proof: true,
      },
      'random names': {
        checks: { unit: reported(node) },
        base: { [tests]: [/$/, ids.map(random).join('')] },
        change: count,
        facts: [],
      },
      'a fixture that is no longer needed': {
        change: { [tests]: [/require\('\.\/fix.*discounted/, '180'], [helper]: null },
      },
    },
  );
});
