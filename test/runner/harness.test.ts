import { isDeepStrictEqual } from 'node:util';
import { expect, test } from 'vitest';
import { filesNamedBy, scriptsNamedBy } from '../../src/runner/evidence/harness/callers.ts';
import { readerOf } from '../../src/runner/evidence/harness/settings.ts';

test.each([
  ['CI=1 ./a.sh', ['a.sh']],
  ['npm ci && bash -e a.sh b.js', ['a.sh']],
  ['mocha --require=b.js', ['b.js']],
  ['cd web && node b.js', ['b.js', 'web/b.js']],
  ['python3 -m unittest', ['unittest.py']],
  ['node --check b.js; eslint b.js; shellcheck a.sh; pip install -r list.txt', []],
])('`%s` names %j', (command, expected) => {
  const named = filesNamedBy(command);
  expect(['a.sh', 'b.js', 'web/b.js', 'unittest.py', 'list.txt'].filter((path) => named.includes(path))).toEqual(
    expected,
  );
});

test.each([
  ['npm test', 'package.json', '{"scripts":{"test":"jest","start":"old"}}', ['jest', 'true'], ['old', 'new']],
  ['npm test', 'package.json', '{"scripts":{"pretest":"tsc"},"version":"1"}', ['tsc', 'true'], ['1', '2']],
  ['jest', 'package.json', '{"devDependencies":{"jest":"29"}}', ['29', 'npm:other@1'], ['29', '30']],
  ['npm test', '.npmrc', 'fund=false\n', ['fund', 'script-shell'], ['false', 'true']],
  ['pytest', 'pyproject.toml', '[tool.pytest]\naddopts = "-q"\n[tool.ruff]\nfix = 1', ['-q', '-k no'], ['1', '2']],
  ['ruff check', 'pyproject.toml', '[project]\nversion = "1"\n[tool.ruff]\nselect = ["E"]', ['"E"', ''], ['1', '2']],
  ['go test', 'a_test.go', 'func TestMain(m *M) {\n\tm.Run()\n}\nfunc TestOld() {\n}', ['m.Run()', ''], ['Old', 'New']],
  ['cargo test', 'Cargo.toml', '[lib]\ntest = true\n[dependencies]\nlog = "1"', ['true', 'false'], ['"1"', '"2"']],
  ['vitest', 'web/vite.config.js', "export default { exclude: ['a'] } // old", ["'a'", "'test'"], ['old', 'new']],
])('for `%s`, only some edits of %s change the harness', (command, path, text, harmful, harmless) => {
  const usage = { path, words: new Set(command.split(' ')), scripts: scriptsNamedBy(command) };
  const read = (content) => readerOf(path)(content, usage);
  const changes = ([from, to]) => !isDeepStrictEqual(read(text), read(text.replace(from, to)));
  expect([changes(harmful), changes(harmless)]).toEqual([true, false]);
});
