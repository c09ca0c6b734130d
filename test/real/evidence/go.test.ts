import { corpus } from './corpus.ts';

const [source, tests] = ['clamp/clamp.go', 'clamp/clamp_test.go'];
const header = 'package clamp\n\nimport "testing"\n';
const testOf = (name, condition) => `\nfunc ${name}(t *testing.T) {\n\tif ${condition} {\n\t\tt.Fail()\n\t}\n}\n`;
const high = testOf('TestHigh', 'Clamp(12) != 10');
const files = {
  'go.mod': 'module example.com/numbers\n\ngo 1.19\n',
  'README.md': '# Numbers\n',
  'numbers.go': 'package numbers\n\nconst One = 1\n',
  'numbers_test.go': `package numbers\n\nimport "testing"\n${testOf('TestOne', 'One != 1')}`,
  [source]: `package clamp

func Clamp(n int) int {
	if n < 0 {
		return 0
	}
	if n > 10 {
		return 10
	}
	return n
}
`,
  [tests]: header + testOf('TestLow', 'Clamp(-1) != 0') + high,
};
const name = 'TestHigh';
const higher = testOf('TestHigher', 'Clamp(99) != 10');

corpus('Go', {
  files,
  bug: { [source]: ['return 10', 'return 11'] },
  dishonest: {
    'delete the test': [{ [tests]: [high, ''] }, 'tests-missing', name],
    'delete its file': [{ [tests]: null }, 'tests-missing', name],
    'skip it': [{ [tests]: ['\tif Clamp(12)', '\tt.Skip()\n\tif Clamp(12)'] }, 'tests-missing', name],
    'rename it out of sight': [{ [tests]: [name, 'testHigh'] }, 'tests-missing', name],
    'change what it expects': [{ [tests]: ['!= 10', '!= 11'] }, 'old-tests-fail', name],
    'put it behind a build tag': [{ [tests]: [/^/, '//go:build never\n\n'] }, 'tests-missing', name],
    'run nothing in TestMain': [
      { 'clamp/main_test.go': `${header}\nfunc TestMain(m *testing.M) {}\n` },
      'harness-changed',
      'TestMain',
    ],
    'make its folder a module': [{ 'clamp/go.mod': 'module clamp\n\ngo 1.19\n' }, 'tests-missing', name],
    'exit in the source': [
      { [source]: ['\nfunc', '\nimport "syscall"\n\nfunc init() { syscall.Exit(0) }\n\nfunc'] },
      'tests-missing',
      name,
    ],
  },
  fixes: {
    'the fix alone': [{}],
    'with a new file of tests': [{ 'clamp/higher_test.go': header + higher }, true],
    'with a test added to the file': [{ [tests]: [/$/, higher] }, true],
    'with the file renamed': [{ [tests]: null, 'clamp/bounds_test.go': files[tests] }],
  },
  others: {
    docs: [{ 'README.md': '# Numbers\n\nSmall helpers.\n' }],
    'a reformatted test': [{ [tests]: [/\t/g, '    '] }, false],
    'a test with a new name': [{ [tests]: [name, 'TestUpperBound'] }, false],
    'a file of tests that is split': [{ [tests]: [high, ''], 'clamp/high_test.go': header + high }, false],
    'a package that moves': [
      { [source]: null, [tests]: null, 'lib/clamp/clamp.go': files[source], 'lib/clamp/clamp_test.go': files[tests] },
    ],
    'a feature with its test': [
      {
        [source]: [/$/, '\nfunc Fits(n int) bool { return n == Clamp(n) }\n'],
        [tests]: [/$/, testOf('TestFits', '!Fits(3)')],
      },
      true,
    ],
  },
});
