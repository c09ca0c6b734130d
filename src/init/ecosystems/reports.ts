import { posix } from 'node:path';
import { inside } from '../../sandbox/request.ts';
import { dig, type Folder } from '../folder.ts';
import { present, type Reporting } from '../project.ts';

/** In `.git`, a report needs no folder made and no line in .gitignore, and never ends up in a change. */
const file = `${inside.workspace}/.git/junit.xml`;
const jestJunit = `${inside.home}/.jest-junit`;

/** How a runner is made to write to `file`, unless it names a `report` of its own. */
type Way = Partial<Reporting>;

/** The command that words added to a script's end would go to. Empty if its output is piped or redirected. */
function lastCommand(script: string): string {
  const last =
    script
      .replaceAll('\\\n', ' ')
      .trimEnd()
      .split(/&&|\|\||[;\n]/)
      .at(-1) ?? '';
  return /[<>&#]|\s\|\s|\)$/.test(last) ? '' : last.trim();
}

const appending = (flags: string) => (run: string) => `${run.trimEnd()} ${flags}`;
const exporting = (variable: string) => (run: string) => `export ${variable}\n${run.trimEnd()}\n`;

/** Matches a program that is run, and neither a file that is named after it nor a package that is installed. */
const runs = (script: string, program: string): boolean =>
  new RegExp(`^(?!.*\\b(install|add)\\s)(?:[^#\\n]*[\\s/;&])?(?:${program})(\\s|$)`, 'm').test(script);

function nodeWay(run: string, { json }: Folder): Way | undefined {
  const [, manager, name = '', rest = ''] =
    /^(?:\w+=\S* +)*(npm|pnpm|yarn|bun(?= run))(?: run(?:-script)?)? +([\w:.-]+)(.*)/.exec(lastCommand(run)) ?? [];
  const defined = manager && dig(json('package.json'), 'scripts', name);
  const script = defined ? `${defined}${rest}` : run;
  const withFlags = (flags: string) =>
    appending(defined && manager === 'npm' && !/ --(\s|$)/.test(rest) ? `-- ${flags}` : flags);
  // Flags after the names of its files are not read, so Node's runner gets them from the environment.
  if (/\b(node|tsx)\b.* --test(\s|$)/.test(script) && !/--test-reporter|NODE_OPTIONS/.test(script + run)) {
    const reporters = `--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination=${file}`;
    return { edit: exporting(`NODE_OPTIONS="\${NODE_OPTIONS:-} ${reporters}"`) };
  }
  const last = lastCommand(script);
  if (runs(last, 'vitest'))
    return { edit: withFlags(`--reporter=default --reporter=junit --outputFile.junit=${file}`) };
  if (/--reporter\b|\s-R\b/.test(last)) return undefined;
  if (runs(last, 'mocha')) return { edit: withFlags(`--reporter=xunit --reporter-option=output=${file}`) };
  if (runs(last, 'bun test')) return { edit: withFlags(`--reporter=junit --reporter-outfile=${file}`) };
  if (!runs(last, 'jest|react-scripts test')) return undefined;
  const flagged = withFlags(`--reporters=default --reporters=${jestJunit}/node_modules/jest-junit`);
  return {
    edit: (plain) => exporting(`JEST_JUNIT_OUTPUT_FILE=${file}`)(flagged(plain)),
    step: `npm install --prefix ${jestJunit} jest-junit@16`,
  };
}

/** The script with the text of the shell scripts that it names, and of the Makefile if it runs `make`. */
function withScripts(script: string, folder: Folder, depth = 2): string {
  const named = [
    ...(script.match(/[\w./-]+\.sh\b/g) ?? []),
    ...present(runs(script, 'make') && /test|check/.test(script) && 'Makefile'),
  ];
  const texts = named
    .map((name) => posix.normalize(name))
    .filter((name) => folder.tracked.includes(name))
    .map(folder.read);
  return [script, ...(depth > 0 ? texts.map((text) => withScripts(text, folder, depth - 1)) : [])].join('\n');
}

function pytestWay(run: string, folder: Folder): Way | undefined {
  if (runs(lastCommand(run), 'pytest')) return { edit: appending(`--junitxml=${file}`) };
  if (!runs(withScripts(run, folder), 'pytest')) return undefined;
  return { edit: exporting(`PYTEST_ADDOPTS="\${PYTEST_ADDOPTS:-} --junitxml=${file}"`) };
}

function goWay(run: string): Way | undefined {
  if (run.match(/\bgo test\b/g)?.length !== 1 || /\s-(json|c|bench|fuzz)\b|\s\|\s/.test(run)) return undefined;
  const install = (version: string) => `go install gotest.tools/gotestsum@${version}`;
  return {
    // After `--`, gotestsum hands everything to `go test`. With nothing there, it would test every package.
    edit: (plain) =>
      plain.replace(/\bgo test *$/m, 'go test .').replace(/\bgo test\b/, `~/go/bin/gotestsum --junitfile ${file} --`),
    // Each of its releases compiles with only some of Go's.
    step: `${install('v1.13.0')} || ${install('v1.12.0')} || true`,
  };
}

function javaWay(run: string): Way | undefined {
  if (/-D(skipTests|maven\.test\.skip)|(-x|--exclude-task) test\b/.test(run)) return undefined;
  if (/\bmvnw?\s.*\b(test|package|verify|install)\b/.test(run))
    return { report: '**/target/{surefire,failsafe}-reports/TEST-*.xml' };
  return /\bgradlew?\s.*\b(test|check|build)\b/.test(run)
    ? { report: '**/build/test-results/**/TEST-*.xml' }
    : undefined;
}

/** Stable Rust writes no JUnit XML, so the report is what `cargo test` prints. */
function cargoWay(run: string, { dir }: Folder): Way | undefined {
  const command = /^([ \t]*)(cargo (?:\+\S+ )?test\b[^\n;&|<>#\\]*)$/gm;
  if (!run.match(command) || /\s(-q|--quiet|--no-run|--(message-)?format)\b/.test(run)) return undefined;
  const output = `${inside.workspace}/.git/cargo.libtest`;
  // Without the flag, a failure in one test program would hide the tests of the next.
  const thorough = (test: string) =>
    test.includes('--no-fail-fast') ? test : test.replace(/ test\b/, '$& --no-fail-fast');
  // Not every `sh` has `pipefail`.
  const teed = (_line: string, indent: string, test: string) =>
    `${indent}{ ${thorough(test)} 2>&1 && echo passed; } | tee -a ${output}\n${indent}tail -n 1 ${output} | grep -qx passed`;
  return {
    report: posix.relative(posix.join(inside.workspace, dir), output),
    edit: (plain) => plain.replace(command, teed),
  };
}

/** Only for a project that uses it: tests that were not written for nextest may fail under it. */
function nextestWay(run: string): Way | undefined {
  if (!runs(run, 'cargo nextest run') || /\s(--profile|-P)\b/.test(run)) return undefined;
  const flagged = (plain: string) => plain.replace('nextest run', '$& --tool-config-file report:/tmp/nextest.toml');
  return {
    report: 'target/nextest/default/*.xml',
    edit: (plain) => `echo 'profile.default.junit.path = "junit.xml"' > /tmp/nextest.toml\n${flagged(plain)}`,
  };
}

function flagWay(run: string): Way | undefined {
  if (runs(lastCommand(run), 'phpunit|pest|artisan test')) return { edit: appending(`--log-junit ${file}`) };
  return runs(lastCommand(run), 'ctest') ? { edit: appending(`--output-junit ${file}`) } : undefined;
}

/**
 * How to have the script `run`, as a check in `folder`, write a report. Undefined if it runs no tests, or their runner
 * is unknown or cannot. `report` is relative to the folder.
 */
export function reportingFor(run: string, folder: Folder): Reporting | undefined {
  const way =
    nodeWay(run, folder) ??
    pytestWay(run, folder) ??
    goWay(run) ??
    javaWay(run) ??
    nextestWay(run) ??
    cargoWay(run, folder) ??
    flagWay(run);
  const report = posix.relative(posix.join(inside.workspace, folder.dir), file);
  return way && { report, edit: (plain) => plain, ...way };
}
