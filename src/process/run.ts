import { execa } from 'execa';

export class MissingProgram extends Error {}

export type RunOptions = {
  cwd?: string;
  /** Laid over the host's environment. `undefined` removes a variable. */
  env?: Record<string, string | undefined>;
  input?: string | Uint8Array;
  signal?: AbortSignal;
  timeoutMs?: number;
  /** The process is ended once it has printed more, and `truncated` is set. */
  maxBytes?: number;
};

export type RunResult = { exitCode: number | null; stdout: Buffer; stderr: string; truncated: boolean };

/** Runs a trusted program of the host to its end. Any exit status is a result; a cancel or a timeout throws. */
export async function run(program: string, args: readonly string[], options: RunOptions = {}): Promise<RunResult> {
  const { cwd, env, input = '', signal, timeoutMs = 600_000, maxBytes = 256 * 1024 * 1024 } = options;
  const result = await execa(program, args, {
    cwd,
    env,
    input,
    cancelSignal: signal,
    timeout: timeoutMs,
    maxBuffer: maxBytes,
    encoding: 'buffer',
    stripFinalNewline: false,
    reject: false,
  });
  signal?.throwIfAborted();
  if (result.code === 'ENOENT') {
    throw new MissingProgram(`Could not start ${program}${cwd ? ` in ${cwd}` : ''}. Install it and put it on PATH.`);
  }
  if (result.timedOut) throw new Error(`${program} did not finish in ${timeoutMs / 1000} s.`);
  if (result.stdout === undefined) throw new Error(`Could not start ${program}: ${result.originalMessage}`);
  return {
    exitCode: result.exitCode ?? null,
    stdout: Buffer.from(result.stdout.buffer, result.stdout.byteOffset, result.stdout.byteLength),
    stderr: Buffer.from(result.stderr).toString(),
    truncated: result.isMaxBuffer,
  };
}
