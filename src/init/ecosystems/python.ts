import { posix } from 'node:path';
import { inside } from '../../sandbox/request.ts';
import { dig, type Folder, namesIn, urlsIn } from '../folder.ts';
import { type Project, present } from '../project.ts';
import { isBelow, subfoldersWith } from './layout.ts';
import { configuresPytest, testCommand, testFilesOf } from './python-tests.ts';
import { reportingFor } from './reports.ts';
import { toolchainEntry } from './versions.ts';

function pythonVersion({ version, read }: Folder, pyproject: unknown): string {
  const required =
    dig(pyproject, 'project', 'requires-python') ??
    dig(pyproject, 'tool', 'poetry', 'dependencies', 'python') ??
    /python_requires\s*=\s*["']?([<>=~!][^"'\n]*)/.exec(read('setup.cfg') + read('setup.py'))?.[1];
  return version(['python'], ['.python-version']) ?? String(required ?? '*');
}

// pip's own index serves its files from a second host, which only pip can name.
// -P would be enough to keep the repository's files from shadowing pip's, but is too new.
const askPip = `import sys; del sys.path[0]
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command("install").parse_args([])
print(options.index_url, *options.extra_index_urls)
if options.index_url.rstrip("/") == PyPI.simple_url: print("https://" + PyPI.file_storage_domain)`;

const requirementsFile =
  /^(((dev|test)[-_])?requirements([-_.](dev|tests?|testing))?|requirements\/(base|dev|local|tests?|testing)|tests?\/requirements)\.txt$/;

/** Those for tests, or else the one for all development, which is often much larger. */
function forTests(names: string[]): string[] {
  const tests = names.filter((name) => /^test(s|ing)?$/.test(name));
  return tests.length > 0 ? tests : names.filter((name) => /^dev(el(op(ment)?)?)?$/.test(name));
}

/** Unlike pip, uv leaves bytecode to the first import, which would then come anew in every sandbox. */
export const uvEnv = { UV_PYTHON_DOWNLOADS: 'never', UV_LINK_MODE: 'copy', UV_NO_SYNC: '1', UV_COMPILE_BYTECODE: '1' };

type Installer = { tool?: string; steps: string[]; key: string[]; env?: Record<string, string> };

function installerOf({ has, read, tracked }: Folder, pyproject: unknown): Installer {
  const groups = forTests(namesIn(dig(pyproject, 'dependency-groups')));
  const extras = forTests([
    ...namesIn(dig(pyproject, 'project', 'optional-dependencies') ?? dig(pyproject, 'tool', 'poetry', 'extras')),
    ...(/extras_require.*/s.exec(read('setup.cfg') + read('setup.py'))?.[0].match(/\w+(?=["']?\s*[:=])/g) ?? []),
  ]);
  const flags = (flag: string, names: string[]) => [...new Set(names)].map((name) => ` ${flag} ${name}`).join('');
  const orPytest = (install: string) => `.venv/bin/python -c 'import pytest' 2>/dev/null || ${install} pytest`;
  if (has('uv.lock') || dig(pyproject, 'tool', 'uv')) {
    const all = dig(pyproject, 'tool', 'uv', 'workspace') ? ' --all-packages' : '';
    // `--frozen` overlooks a stale lockfile, and `--locked` refuses a good one behind a mirror. With neither, uv rewrites
    // a stale one, which sends the change back to the agent.
    const sync = `uv sync${all}${flags('--group', groups)}${flags('--extra', extras)}`;
    return { tool: 'uv', steps: [sync, orPytest('uv pip install')], key: ['uv.lock'], env: uvEnv };
  }
  if (has('poetry.lock') || dig(pyproject, 'tool', 'poetry')) {
    const own = forTests(namesIn(dig(pyproject, 'tool', 'poetry', 'group')));
    const install = `poetry install --no-interaction --compile${flags('--with', [...own, ...groups])}${flags('--extras', extras)}`;
    const env = { POETRY_VIRTUALENVS_IN_PROJECT: 'true' };
    return { tool: 'poetry', steps: [install, orPytest('.venv/bin/python -m pip install')], key: ['poetry.lock'], env };
  }
  const requirements = tracked.filter((path) => requirementsFile.test(path));
  const isPackage = has('setup.py') || dig(pyproject, 'project') || dig(pyproject, 'build-system');
  const itself = extras.length > 0 ? ` -e '.[${[...new Set(extras)]}]'` : ' -e .';
  const steps = present(
    'python3 -m venv .venv',
    "echo '*' > .venv/.gitignore",
    groups.length > 0 && ".venv/bin/pip install 'pip>=25.1'",
    `.venv/bin/pip install${flags('-r', requirements)}${flags('--group', groups)}${isPackage ? itself : ''} pytest`,
  );
  return {
    steps,
    key: present(requirements.length > 0 && '**/*requirements*.txt', has('requirements') && 'requirements'),
  };
}

export const pythonManifest = /^(pyproject\.toml|setup\.py|requirements\.txt)$/;

export const isPythonWorkspace = ({ toml }: Folder): boolean =>
  Boolean(dig(toml('pyproject.toml'), 'tool', 'uv', 'workspace'));

/** Subfolders with tests that run from there. `members` use this folder's virtual environment, and the rest have their own. */
function testedSubfolders(folder: Folder): { apart: string[]; members: Folder[] } {
  const at = (dir: string) => folder.at(posix.join(folder.dir, dir));
  const manifests = subfoldersWith(folder, pythonManifest);
  const separate = manifests.filter((dir) => !isPythonWorkspace(folder) || at(dir).has('uv.lock'));
  // With settings for pytest at the top, one run from there is how the project means it.
  const sharing = configuresPytest(folder)
    ? []
    : [...manifests, ...subfoldersWith(folder, /^(manage\.py|pytest\.ini)$/)];
  const apart = [...new Set([...separate, ...sharing])]
    .filter((dir) => testFilesOf(at(dir)).length > 0)
    .filter((dir, _index, all) => !all.some((outer) => isBelow(dir, outer)));
  return { apart, members: apart.filter((dir) => !separate.includes(dir)).map(at) };
}

export async function python(folder: Folder): Promise<Project[] | undefined> {
  const { dir, has, read, toml, ask, tracked } = folder;
  const files = ['pyproject.toml', 'setup.py', 'setup.cfg'].filter(has);
  const hasRequirements = tracked.some((path) => requirementsFile.test(path));
  if (files.length === 0 && !hasRequirements) return undefined;
  const pyproject = toml('pyproject.toml');
  const declares = ['project', 'build-system', 'dependency-groups'].some((key) => dig(pyproject, key));
  // Projects in other languages keep their linters' settings in these files too.
  if (!declares && !tracked.some((path) => path.endsWith('.py'))) return undefined;
  const { tool, steps, key, env } = installerOf(folder, pyproject);
  const recipe = files.map(read).join('\n');
  const compiles = /ext_modules|ext-modules|maturin|meson|scikit.build|[Cc]ython/.test(recipe);
  const registries = urlsIn(await ask('python3', '-c', askPip));
  const venv = posix.join(inside.workspace, dir, '.venv');
  const { apart, members } = testedSubfolders(folder);
  const testing = (where: Folder, without?: string[]) => {
    // Another project's environment may come first on PATH.
    const test = present(
      dir && `. ${posix.join(posix.relative(where.dir, dir), '.venv/bin/activate')}`,
      testCommand(where, without),
    ).join(' && ');
    return { checks: { test }, reporting: reportingFor(test, where) };
  };
  const hasTests = testFilesOf(folder, apart).length > 0 || (!dir && apart.length === 0);
  const own: Project = {
    name: 'Python',
    toolchain: present(toolchainEntry('python', pythonVersion(folder, pyproject)), tool),
    env: {
      PIP_INDEX_URL: registries[0],
      // `uv add` would write UV_DEFAULT_INDEX into pyproject.toml.
      ...(tool === 'uv' && { UV_INDEX_URL: registries[0] }),
      ...env,
      PYTHONDONTWRITEBYTECODE: '1',
    },
    path: [`${venv}/bin`],
    ...(hasTests ? testing(folder, apart) : { checks: {} }),
    needsHistory: /setuptools.scm|hatch-vcs|versioneer|dynamic-versioning|versioningit|source = "scm"/.test(recipe),
    setup: {
      steps,
      key: [...files.map((name) => `**/${name}`), ...key, ...present(compiles && '**/*.{c,cc,cpp,h,hpp,pyx,pxd,rs}')],
      registries,
    },
  };
  return [own, ...members.map((member) => ({ name: 'Python', dir: member.dir, toolchain: [], ...testing(member) }))];
}
