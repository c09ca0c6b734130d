import { stripVTControlCharacters } from 'node:util';
import { expect, test } from 'vitest';
import { readLibtest } from '../../src/formats/libtest.ts';

function read(output) {
  const tests = [];
  readLibtest(stripVTControlCharacters(output), tests);
  return tests.map(({ group, name, status, message }) => [group, name, status, message].filter(Boolean).join(' | '));
}

test("Cargo's output names each test, its program and why it failed", () => {
  const output = `\x1b[1m\x1b[32m     Running\x1b[0m unittests src/lib.rs (target/debug/deps/clamp-0a1b2c3d4e5f6071)

running 4 tests
test tests::slow ... ignored, takes an hour
a child's words test tests::low - should panic ... more of them
ok
test tests::high ... FAILED
test tests::loud ... noise
FAILED

failures:

---- tests::high stdout ----
test made::up ... ok

failures:
    tests::high
    tests::loud

test result: FAILED. 1 passed; 2 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.00s

   Doc-tests clamp

running 3 tests
test src/lib.rs - clamp (line 20) - compile fail ... ok
test src/lib.rs - clamp (line 9) ... ignored
test src/lib.rs - (line 1) ... ok

test result: ok. 2 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.20s
`;
  expect(read(output)).toEqual([
    'clamp src/lib.rs | tests::slow | skipped',
    'clamp src/lib.rs | tests::low | passed',
    'clamp src/lib.rs | tests::high | failed | test made::up ... ok',
    'clamp src/lib.rs | tests::loud | failed',
    'Doc-tests clamp | clamp (doctest 2) | passed',
    'Doc-tests clamp | clamp (doctest 1) | skipped',
    'Doc-tests clamp | src/lib.rs (doctest 1) | passed',
  ]);
});

test('a program that ends before its summary has failed', () => {
  expect(read('running 2 tests\ntest a ... ok\ntest b ... ')).toEqual([
    'a | passed',
    'b | failed',
    'failed | The test program ended before its summary.',
  ]);
});
