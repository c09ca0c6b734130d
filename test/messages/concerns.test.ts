import { expect, test } from 'vitest';
import { concernsOf } from '../../src/messages/unit/concerns.ts';

const oldTestFails = (check, file) => ({
  ...{ kind: 'old-tests-fail', what: 'oldTestsFail', how: 'edited', loads: true },
  ...{ check, files: [file], tests: ['adds'] },
});
const messages = (...found) => concernsOf(found).map(({ message }) => message);

test('what two checks show alike is said once', () => {
  expect(messages(oldTestFails('node', 'a.test.js'), oldTestFails('edge', 'a.test.js'))).toEqual([
    'With `a.test.js` as it was before this change, 1 test fails: `adds`.',
  ]);
});

test('of a Rust file, only the tests are said to have been put back', () => {
  expect(messages(oldTestFails('test', 'src/lib.rs'))).toEqual([
    'With the tests in `src/lib.rs` as they were before this change, 1 test fails: `adds`.',
  ]);
});
