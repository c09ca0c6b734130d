import { writeFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { type Entry, listEntries, modes, readContents } from './objects.ts';
import { foldersOf, type RawPath } from './raw-path.ts';

export type BaseRules = {
  /** For git's `--exclude-from`. */
  ignoreFile: string;
  usesLfs: boolean;
  submodules: RawPath[];
  folders: Set<RawPath>;
};

/** Hides whatever a workspace's own attribute files say, since `info/attributes` outranks them. */
const neutral = ['[attr]binary -diff -merge -text', '* !text !eol !crlf !ident !filter !working-tree-encoding'];

/** No attribute may keep a change out of the patch that a reviewer reads. */
const alwaysShown = '* !diff !merge';

/** Gathers the base's ignore and attribute files into the host's git directory, where no agent can edit them. */
export async function installBaseRules(gitDir: string, base: string): Promise<BaseRules> {
  const entries = await listEntries(gitDir, base);
  const files = entries
    .filter(({ mode, path }) => /(^|\/)\.git(ignore|attributes)$/.test(path) && isFile(mode))
    // A later line wins, as a deeper file does.
    .sort((a, b) => a.path.split('/').length - b.path.split('/').length);
  const contents = await readContents(gitDir, files);
  const gather = (name: string, rebase: (line: string, folder: string) => string) =>
    files.flatMap((file, n) =>
      posix.basename(file.path) === name
        ? linesOf(contents[n]).map((line) => (file.path === name ? line : rebase(line, folderGlob(file))))
        : [],
    );
  const attributes = gather('.gitattributes', rebaseAttributes);
  const ignoreFile = join(gitDir, 'info', 'base-ignore');
  await writeFile(ignoreFile, `${gather('.gitignore', rebaseIgnore).join('\n')}\n`, 'latin1');
  await writeFile(
    join(gitDir, 'info', 'attributes'),
    [...neutral, ...attributes, alwaysShown, ''].join('\n'),
    'latin1',
  );
  const submodules = entries.filter(({ mode }) => mode === modes.submodule).map(({ path }) => path);
  const folders = foldersOf(entries.map(({ path }) => path));
  return { ignoreFile, submodules, folders, usesLfs: attributes.some((line) => line.includes('filter=lfs')) };
}

const isFile = (mode: string): boolean => mode !== modes.symlink && mode !== modes.submodule;

const linesOf = (content?: Buffer): string[] =>
  (content?.toString('latin1') ?? '')
    .replace(/^\xef\xbb\xbf/, '')
    .split(/\r?\n/)
    .filter((line) => /^(?!#).*[^ \t]/s.test(line));

const folderGlob = ({ path }: Entry): string =>
  posix
    .dirname(path)
    .replace(/[\\*?[]/g, '\\$&')
    .replace(/[\r\n]/g, '?');

/** A pattern with a slash before its end is relative to its file's folder. Any other matches at every depth below. */
const anchor = (pattern: string, folder: string): string =>
  /\/ *[^ ]/.test(pattern) ? `/${folder}/${pattern.replace(/^\//, '')}` : `/${folder}/**/${pattern}`;

function rebaseIgnore(line: string, folder: string): string {
  const [, negation, pattern = ''] = /^(!?)(.*)$/s.exec(line) ?? [];
  return /^\/? *$/.test(pattern) ? '' : `${negation}${anchor(pattern, folder)}`;
}

function rebaseAttributes(line: string, folder: string): string {
  const [, inQuotes, bare = '', rest] = /^[ \t]*(?:"((?:[^"\\]|\\.)*)"|([^ \t]+))(.*)$/s.exec(line) ?? [];
  // Git reads macros in the top file only, and negated patterns nowhere.
  if (/^(\[attr\]|[!#])/.test(inQuotes ?? bare)) return '';
  const quote = (text: string) => text.replace(/["\\]/g, '\\$&');
  return `"${anchor(inQuotes ?? quote(bare), quote(folder))}"${rest}`;
}
