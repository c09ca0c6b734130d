/** A path with one character per byte, because file names need not be UTF-8. */
export type RawPath = string;

/** The records of git's `-z` output. */
export const splitRaw = (output: Buffer): RawPath[] => output.toString('latin1').split('\0').slice(0, -1);

export const joinRaw = (records: readonly RawPath[]): Buffer =>
  Buffer.from(records.map((record) => `${record}\0`).join(''), 'latin1');

export const readable = (path: RawPath): string => Buffer.from(path, 'latin1').toString();

export const onDisk = (dir: string, path: RawPath): Buffer =>
  Buffer.concat([Buffer.from(`${dir}/`), Buffer.from(path, 'latin1')]);

/** For a sentence: no name can break the line or pass for the words around it. */
export const quoted = (path: RawPath): string => JSON.stringify(readable(path));

/** Every folder that holds one of `paths`, each with its end slash. The top one is the empty string. */
export function foldersOf(paths: readonly RawPath[]): Set<RawPath> {
  const folders = new Set(['']);
  for (const path of paths) {
    for (let at = path.indexOf('/'); at >= 0; at = path.indexOf('/', at + 1)) folders.add(path.slice(0, at + 1));
  }
  return folders;
}
