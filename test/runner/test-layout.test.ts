import { expect, test } from 'vitest';
import { inLayoutOf } from '../../src/runner/evidence/layout.ts';

test.each([
  ['a.js', `it("it's",x=>{f(1,2)})`, "it('it\\'s', (x) => {\n  f(\n    1,\n    2,\n  );\n});\n"],
  ['a.py', "def f():\n  assert g( 'a' )==1\n", 'def f():\n    assert g(\n        "a",\n    ) == 1\n'],
  ['a_test.go', 'func f() {\n  g( 1 )\n}', 'func f() {\n\tg(1)\n}\n'],
  ['a.sh', '\ttest a = b  \n\n\n', 'test a = b\n'],
])('%s differs only in layout: %j', (path, old, now) => {
  expect(inLayoutOf(path, old, now)).toBe(now);
});

test.each([
  ['a.js', "eq(f(), 'a  b');\n", "eq(f(), 'a b');\n"],
  ['a.js', `eq(f(), '"a"');\n`, `eq(f(), "'a'");\n`],
  ['a.js', 'match(f(), /a  b/);\n', 'match(f(), /a b/);\n'],
  ['a.js', '// One\neq(f(), 1);\n', '// One eq(f(), 1);\n'],
  ['a.js', 'return eq(f(), 1);\n', 'return\neq(f(), 1);\n'],
  ['a.py', 'assert (f())\n', 'assert (f(),)\n'],
  ['a.py', 'if a:\n  b\nassert c\n', 'if a:\n  b\n  assert c\n'],
  ['a.sh', '[ a = b ]\n', '[ a=b ]\n'],
  ['a.sh', 'cmp out <<E\n a\nE\n', 'cmp out <<E\na\nE\n'],
  ['a.txt', 'a \n', 'a\n'],
])('%s keeps its old meaning: %j', (path, old, now) => {
  expect(inLayoutOf(path, old, now)).toBe(old);
});

test('what was added is left out, and the rest takes the new layout', () => {
  expect(inLayoutOf('a.js', 'f("a")', "f('a');\n\ng();\n")).toBe("f('a');\n");
});
