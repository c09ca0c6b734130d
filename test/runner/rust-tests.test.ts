import { expect, test } from 'vitest';
import { withTestsOf } from '../../src/runner/evidence/rust-tests.ts';

const module = (body, attribute = '#[cfg(test)]') =>
  `\n\n${attribute}\nmod tests {\n    use super::{a, b};\n\n    #[test]\n    fn one() {\n        ${body}\n    }\n}`;
const file = (value, tests) => `//! Numbers.\n#![deny(warnings)]\n\nfn a<'x>() -> [u8; 1] {\n    ${value}\n}${tests}\n`;

test.each([
  'f("}", "\\"}", "\\\\");',
  "f('}', '\\'', ['é','{'], b'{', '\"', '\\u{7d}');",
  'f(r#"a"}"#, br"\\", "\n}\n");',
  '// }"\n/* /* } */ } */',
  "'outer: loop { break 'outer }",
])('the tests end where their module does, with %j in them and in the source', (code) => {
  const after = '\n\nfn b() {}';
  expect(withTestsOf(file(`${code}\n2`, module('new()') + after), file(1, module(code) + after))).toBe(
    file(`${code}\n2`, module(code) + after),
  );
});

test.each([
  ['a module', module('')],
  ['a module with more conditions', module('', '/// Tests.\n#[cfg(all(test, feature = "std"))]\n#[allow(unused)]')],
  ['a module in its own file', '\n\n#[cfg(test)]\nmod checks;'],
  ['an import', '\n#[cfg(test)]\nuse std::{fs, io};'],
  ['a function', '\n\n#[should_panic]\n#[test]\nfn one() {}'],
  ["a runtime's function", '\n\n#[tokio::test(flavor = "multi_thread")]\nasync fn one() {}'],
])('%s is put back and taken out, at the top and inside a module', (_name, tests) => {
  for (const around of [(inner) => inner, (inner) => `\n\npub(crate) mod inner {\n    fn c() {}${inner}\n}`]) {
    expect(withTestsOf(file(2, around('')), file(1, around(tests)))).toBe(file(2, around(tests)));
    expect(withTestsOf(file(1, around(tests)), file(2, around('')))).toBe(file(1, around('')));
  }
});

test('a module that was switched off is replaced whole', () => {
  expect(withTestsOf(file(2, module('', '#[cfg(any())]')), file(1, module('')))).toBe(file(2, module('')));
});

test.each([
  '\n#[cfg(not(test))]\nfn c() {}',
  '\n#[cfg(any(test, unix))]\nfn c() {}',
  '\n#[cfg(feature = "test")]\nfn c() {}',
  '\n// #[test]\nconst C: &str = "#[test]";',
  '\n/* #[test] fn c() {',
])('%j is source', (code) => {
  expect(withTestsOf(file(2, code), file(1, ''))).toBe(file(2, code));
});
