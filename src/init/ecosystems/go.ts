import { type Folder, urlsIn } from '../folder.ts';
import { type Project, present } from '../project.ts';
import { reportingFor } from './reports.ts';
import { toolchainEntry } from './versions.ts';

/** What fills the caches that `command` uses, and runs no test. Go's caches go by content, so none can be stale. */
export function goWarming(command: string): string | false {
  const builds = command.match(/ -(race|cover|trimpath|(tags|covermode)[ =][\w,]+)(?= |$)/g)?.join('') ?? '';
  if (/^go test\b/.test(command)) return `go test${builds} -run=NONE ./... >/dev/null || true`;
  return /^(go vet|golangci-lint run)\b(?!.*(-fix|[:|&;<>$]))/.test(command) && `${command} >/dev/null 2>&1 || true`;
}

export async function go(folder: Folder): Promise<Project | undefined> {
  const { has, read, ask, version } = folder;
  // A module with no code only pins tools.
  if (!has('go.mod') || (folder.dir && !folder.tracked.some((path) => path.endsWith('.go')))) return undefined;
  const module = read('go.mod');
  const minor = Number((/^toolchain go1\.(\d+)/m.exec(module) ?? /^go 1\.(\d+)/m.exec(module))?.[1]);
  // Before 1.21 the line named the language's version, and projects left it there as they moved on.
  const wanted = version(['golang', 'go'], ['.go-version']) ?? (minor >= 21 ? `1.${minor}` : undefined);
  const needsModules = /^require\b/m.test(module) && !has('vendor/modules.txt');
  const registries = urlsIn(await ask('go', 'env', 'GOPROXY'));
  const [test, vet] = ['go test ./...', 'go vet ./...'];
  const reporting = reportingFor(test, folder);
  return {
    name: 'Go',
    toolchain: [toolchainEntry('go', wanted)],
    // conda-forge's Go would otherwise look for conda's own C compiler.
    env: { GOTOOLCHAIN: 'local', GOPROXY: registries[0], CC: 'cc', CXX: 'c++' },
    checks: { test, vet },
    reporting,
    setup: {
      // Each check would otherwise compile and analyse the standard library anew.
      steps: present(needsModules && 'go mod download', reporting?.step, goWarming(test), goWarming(vet)),
      key: ['**/go.mod', '**/go.sum', ...['go.work'].filter(has)],
      registries,
    },
  };
}
