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
