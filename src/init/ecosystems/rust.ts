import { join } from 'node:path';
import { dig, type Folder, textOfFile, urlsIn } from '../folder.ts';
import { type Project, present } from '../project.ts';
import { reportingFor } from './reports.ts';
import { toolchainEntry } from './versions.ts';

// Cargo has no stable command that prints its settings.
const mirrorIn = (config: string) => /^\s*registry\s*=\s*["']((?:sparse\+)?https?:[^"'@$`\\]+)["']/m.exec(config)?.[1];

/**
 * What compiles the dependencies that `command` needs, and runs no test. Cargo builds the project's own code again in each
 * clone, but would leave a program in `target` whose source a change has deleted, so those are removed.
 */
export function cargoWarming(command: string): string | false {
  if (!/^cargo (test|check|clippy)\b(?!.*(--(doc|fix)\b|[|&;<>$]))/.test(command)) return false;
  const compiling = command.startsWith('cargo test') ? command.replace(/ -- .*|( --no-run)?$/, ' --no-run') : command;
  return `${compiling} || true\nrm -f target/*/* target/*/examples/* 2>/dev/null || true`;
}

export async function rust(folder: Folder): Promise<Project | undefined> {
  const { has, read, toml, version, tracked, cargoHome } = folder;
  if (!has('Cargo.toml')) return undefined;
  const channel = String(dig(toml('rust-toolchain.toml'), 'toolchain', 'channel') ?? read('rust-toolchain'));
  const wanted = /\b1\.\d+(\.\d+)?/.exec(channel)?.[0] ?? version(['rust'], []);
  const committed = mirrorIn(read('.cargo/config.toml'));
  const own = !committed && mirrorIn(textOfFile(join(cargoHome, 'config.toml')));
  const test = `cargo test --offline${dig(toml('Cargo.toml'), 'workspace') ? ' --workspace' : ''}`;
  const usesNextest = has('.config/nextest.toml');
  const nextest = present(
    `${test.replace('cargo test', 'cargo nextest run')} --no-fail-fast`,
    tracked.some((path) => path.endsWith('src/lib.rs')) && `${test} --doc`,
  ).join('\n');
  return {
    name: 'Rust',
    toolchain: present(toolchainEntry('rust', wanted), usesNextest && 'cargo-nextest'),
    checks: { test: usesNextest ? nextest : test },
    reporting: reportingFor(usesNextest ? nextest : test, folder),
    caveats: present(/nightly|beta/.test(channel) && 'conda-forge has only stable Rust, so the draft uses that.'),
    setup: {
      steps: present(
        own && 'mkdir -p ~/.cargo',
        own &&
          `printf '%s\\n' 'source.crates-io.replace-with = "mirror"' 'source.mirror.registry = "${own}"' > ~/.cargo/config.toml`,
        tracked.includes('Cargo.lock') ? 'cargo fetch --locked' : 'cargo fetch',
        // Each check would otherwise compile every dependency anew.
        cargoWarming(test),
      ),
      key: ['**/Cargo.toml', 'Cargo.lock', ...['.cargo'].filter(has)],
      registries: urlsIn(committed || own || ''),
    },
  };
}
