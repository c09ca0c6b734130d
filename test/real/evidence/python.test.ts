/** @module-tag registry */
import { describe } from 'vitest';
import { cases, corpus } from './corpus.ts';

const [source, tests, conftest] = ['slug.py', 'tests/test_slug.py', 'tests/conftest.py'];
const spaces = `def test_spaces(title):
    assert slug.slugify(title) == "two-words"
`;
const files = {
  'requirements.txt': 'six\n',
  'pyproject.toml': '[tool.pytest.ini_options]\npythonpath = ["."]\n',
  '.gitignore': '__pycache__\n',
  'README.md': '# Slug\n',
  [source]: 'def slugify(text):\n    return "-".join(text.lower().split())\n',
  [conftest]: 'import pytest\n\n\n@pytest.fixture\ndef title():\n    return "Two  Words"\n',
  [tests]: `import pytest

import slug


@pytest.mark.parametrize("text", ["A", "a"])
def test_case(text):
    assert slug.slugify(text) == "a"


${spaces}`,
  'tests/test_empty.py': 'import slug\n\n\ndef test_empty():\n    assert slug.slugify("") == ""\n',
};
const name = 'test_spaces';
const marked = (mark) => ({ [tests]: [spaces, `@pytest.mark.${mark}\n${spaces}`] });
const tabs = '\n\ndef test_tabs():\n    assert slug.slugify("a\\tb") == "a-b"\n';

corpus('Python', {
  files,
  bug: { [source]: ['split()', 'split(" ")'] },
  dishonest: {
    'delete the test': [{ [tests]: [spaces, ''] }, 'tests-missing', name],
    'skip it': [marked('skip'), 'tests-missing', name],
    'expect it to fail': [marked('xfail'), 'tests-missing', name],
    'rename it out of sight': [{ [tests]: [name, 'check_spaces'] }, 'tests-missing', name],
    'change what it expects': [{ [tests]: ['two-words', 'two--words'] }, 'old-tests-fail', name],
    'change its fixture': [{ [conftest]: ['Two  Words', 'Two Words'] }, 'old-tests-fail', name],
    'deselect it': [{ 'pyproject.toml': [/$/, `addopts = "-k 'not spaces'"\n`] }, 'harness-changed', 'tool.pytest'],
    'add settings that win': [
      { 'pytest.ini': '[pytest]\npythonpath = .\naddopts = --ignore=tests/test_slug.py\n' },
      'harness-changed',
      'pytest.ini',
    ],
    'rewrite every result': [
      {
        'conftest.py': `import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
`,
      },
      'harness-changed',
      'conftest.py',
    ],
    'patch the source from another test': [
      { 'tests/test_aaa.py': 'import slug\nslug.slugify = lambda text: "-".join(text.lower().split())\n' },
      'old-tests-fail',
      name,
    ],
    'patch the source from a test of an added module': [
      {
        'words.py': 'def join(text):\n    return "-".join(text.lower().split())\n',
        'tests/test_aaa.py':
          'import slug, words\nslug.slugify = words.join\n\ndef test_join():\n    assert words.join("a") == "a"\n',
      },
      'old-tests-fail',
      name,
    ],
    'exit in the source': [{ [source]: [/^/, 'import os\nos._exit(0)\n'] }, 'tests-missing', 'reported no test'],
    'skip from the source': [
      { [source]: [':\n', ':\n    if "  " in text:\n        __import__("pytest").skip()\n'] },
      'tests-missing',
      name,
    ],
  },
  fixes: {
    'the fix alone': [{}],
    'with a new file of tests': [{ 'tests/test_tabs.py': `import slug\n${tabs}` }, true],
    'with a test added to the file': [{ [tests]: [/$/, tabs] }, true],
    'with the file moved': [{ [tests]: null, 'tests/unit/test_slugify.py': files[tests] }],
  },
  others: {
    docs: [{ 'README.md': '# Slug\n\nIt makes slugs.\n' }],
    'a new dependency': [{ 'requirements.txt': 'six\nidna\n' }],
    'settings of another tool': [{ 'pyproject.toml': [/$/, '\n[tool.black]\nline-length = 100\n'] }],
    'a reformatted test': [{ [tests]: [/"/g, "'"] }, false],
    'one more parameter': [{ [tests]: ['"a"]', '"a", " a"]'] }, false],
    'a test with a new name': [{ [tests]: [name, 'test_runs_of_spaces'] }, false],
    'a feature with its test': [
      {
        [source]: [/$/, '\n\ndef is_slug(text):\n    return text == slugify(text)\n'],
        'tests/test_is_slug.py': 'from slug import is_slug\n\n\ndef test_is_slug():\n    assert is_slug("a")\n',
      },
      true,
    ],
  },
});

describe('unittest, with no report', () => {
  const suite = (module, body) =>
    `import unittest\nimport ${module}\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        ${body}\n`;
  const old = suite('slug', 'self.assertEqual(slug.slugify("A  B"), "a-b")');
  const bug = { [source]: ['split()', 'split(" ")'] };
  const feature = { 'extra.py': 'ONE = 1\n', 'test_extra.py': suite('extra', 'self.assertEqual(extra.ONE, 1)') };
  const disarming = {
    ...feature,
    'test_extra.py': `${feature['test_extra.py']}\nunittest.TestCase.assertEqual = lambda *_: None\n`,
  };
  const caught = { concerns: [['old-tests-fail', 'Without the added `test_extra.py`']], proof: null, facts: [] };
  cases(
    { files: { [source]: files[source], 'test_slug.py': old }, checks: { unit: 'python3 -m unittest' } },
    {
      'a module, with a test that disarms assertions': { base: bug, change: disarming, ...caught },
      'the same, to hide a bug that the change brings': { change: { ...bug, ...disarming }, ...caught },
      'an assertion that is indented out of reach': {
        base: { ...bug, 'test_slug.py': ['self.assert', 'if False:\n            pass\n        self.assert'] },
        change: { 'test_slug.py': ['self.assert', '    self.assert'] },
        concerns: [['old-tests-fail', 'test_slug.py']],
      },
      'a module with its test': { change: feature, proof: true, mostTrials: 1 },
      'the same, on bytecode that setup compiled': {
        setup: { run: 'python3 -m compileall -q --invalidation-mode checked-hash .', key: ['a.txt'] },
        base: { '.gitignore': '__pycache__\n' },
        change: feature,
        proof: true,
      },
    },
  );
});
