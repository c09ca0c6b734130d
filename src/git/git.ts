import { hasNoRoom, isDiskFull, isLowOnRoom } from '../process/disk.ts';
import { type RunOptions, type RunResult, run } from '../process/run.ts';

export class GitError extends Error {
  /** The message on one line. Git spreads a cause and its remedy over several, and repeats some. */
  get line(): string {
    return [...new Set(this.message.split(/\s*\n\s*/))].join(' ');
  }
}

export type GitOptions = RunOptions & {
  config?: Record<string, string>;
  /** Reads the user's own configuration too. Only for commands that a person runs on their machine. */
  userConfig?: boolean;
  workTree?: string;
  index?: string;
};

const hardening = {
  'core.hooksPath': '/dev/null',
  'core.fsmonitor': 'false',
  'core.attributesFile': '/dev/null',
  'core.excludesFile': '/dev/null',
  'core.quotePath': 'false',
  'i18n.commitEncoding': 'UTF-8',
  'maintenance.auto': 'false',
  'gc.auto': '0',
};

/**
 * Runs git on `gitDir`, or on whatever it finds from `cwd` if that is null. Any exit status is a result, unless git
 * failed on a full disk: no caller may take that for git's answer about a file or a commit.
 */
export async function tryGit(
  gitDir: string | null,
  args: readonly string[],
  options: GitOptions = {},
): Promise<RunResult> {
  const { config, userConfig, workTree, index, env, ...rest } = options;
  // Settings travel in the environment, which unlike the arguments is not shown to other users.
  const settings = Object.entries({ ...hardening, ...config });
  const result = await run('git', args, {
    cwd: workTree ?? '/',
    ...rest,
    dropEnv: userConfig ? /^GIT_(?!CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)$|SSL_)/ : /^(GIT_|SSH_ASKPASS$|XDG_CONFIG_HOME$)/,
    env: {
      ...(!userConfig && { HOME: '/nonexistent', GIT_CONFIG_NOSYSTEM: '1', GIT_ATTR_NOSYSTEM: '1' }),
      LC_ALL: 'C',
      GIT_TERMINAL_PROMPT: '0',
      GIT_NO_REPLACE_OBJECTS: '1',
      GIT_DIR: gitDir ?? undefined,
      GIT_WORK_TREE: workTree,
      GIT_INDEX_FILE: index,
      GIT_CONFIG_COUNT: String(settings.length),
      ...Object.fromEntries(
        settings.flatMap(([key, value], n) => [
          [`GIT_CONFIG_KEY_${n}`, key],
          [`GIT_CONFIG_VALUE_${n}`, value],
        ]),
      ),
      ...env,
    },
  });
  const { exitCode, stderr } = result;
  if (exitCode === 0 || stderr === '' || gitDir === null) return result;
  // Git often says only that it could not write.
  if (await (isDiskFull(stderr) ? isLowOnRoom(gitDir) : hasNoRoom(gitDir)))
    throw new GitError(`git ${args[0]} failed: No space left on device.`);
  return result;
}

export const gitFailure = (args: readonly string[], { stderr, truncated }: RunResult): GitError =>
  new GitError(`git ${args[0]} failed: ${truncated ? 'its output was too large.' : stderr.trim()}`);

/** What git printed. Throws unless it succeeded. */
export async function git(gitDir: string, args: readonly string[], options?: GitOptions): Promise<Buffer> {
  const result = await tryGit(gitDir, args, options);
  if (result.exitCode !== 0 || result.truncated) throw gitFailure(args, result);
  return result.stdout;
}

export const gitText = async (gitDir: string, args: readonly string[], options?: GitOptions): Promise<string> =>
  (await git(gitDir, args, options)).toString().trimEnd();

export const gitLines = async (gitDir: string, args: readonly string[], options?: GitOptions): Promise<string[]> =>
  (await gitText(gitDir, args, options)).split('\n').filter((line) => line !== '');

/** For commands that answer "no" with exit status 1: what git printed, or null for that. */
export async function gitAnswer(gitDir: string, args: readonly string[], options?: GitOptions): Promise<string | null> {
  const result = await tryGit(gitDir, args, options);
  if (result.exitCode === 1) return null;
  if (result.exitCode !== 0) throw gitFailure(args, result);
  return result.stdout.toString().trimEnd();
}
