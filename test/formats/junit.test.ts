import { expect, test } from 'vitest';
import { readJunit, testLabel } from '../../src/formats/junit.ts';

async function read(...chunks) {
  const tests = [];
  await readJunit(chunks, tests);
  return tests;
}

const report = `<?xml version="1.0"?>
<testsuites><testsuite name="cart"><testsuite name="sums">
  <testcase classname="test" name="1 &lt; 2 & more"/>
  <testcase classname="test" name="later"><skipped/></testcase>
  <testcase classname="test" name="known"><skipped type="todo"/><failure>no</failure></testcase>
</testsuite></testsuite>
<testcase classname="com.example.CartTest" name="adds"><error message="boom"><![CDATA[\x1b[31m<trace>]]></error></testcase>
<testcase classname="com.example.CartTest" name="again"><flakyFailure message="once"/></testcase>
</testsuites>`;

test('names, statuses and messages, wherever the chunks end', async () => {
  for (const chunks of [[report], [...report]]) {
    expect((await read(...chunks)).map((one) => [testLabel(one), one.status, one.message])).toEqual([
      ['cart > sums > 1 < 2 & more', 'passed', ''],
      ['cart > sums > later', 'skipped', ''],
      ['cart > sums > known', 'skipped', ''],
      ['CartTest.adds', 'failed', '\x1b[31m<trace>'],
      ['CartTest.again', 'passed', ''],
    ]);
  }
});

test.each([
  ['<!DOCTYPE a [<!ENTITY b SYSTEM "file:///etc/passwd">]><testsuite>&b;</testsuite>', 'declares a DOCTYPE'],
  ['<html></html>', 'is not JUnit XML'],
  ['', 'is empty or cut off'],
  ['<testsuite><testcase name="a"/>', 'is empty or cut off'],
  ['<testsuite>'.repeat(100), 'is nested too deeply'],
  [`<testsuite>${'<testcase/>'.repeat(200_001)}</testsuite>`, 'holds too many tests'],
])('report %# is refused', async (text, flaw) => {
  await expect(read(text)).rejects.toThrow(flaw);
});

test("a failure's text is kept although a long run of blank lines comes first", async () => {
  const start = `<testsuite><testcase name="a"><failure>${'\n'.repeat(2000)}`;
  expect(await read(start, 'expected 2</failure></testcase></testsuite>')).toMatchObject([{ message: 'expected 2' }]);
});
