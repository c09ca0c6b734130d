import { close } from 'node:fs';
import { getSystemErrorName } from 'node:util';
import koffi from 'koffi';
import { inBatches } from '../process/batches.ts';

/** Node's own watchers do not report opens. Only Linux has these, and `init` and `validate` also run elsewhere. */
function bindInotify() {
  const libc = koffi.load(null);
  return {
    init: libc.func('int inotify_init1(int flags)'),
    add: libc.func('int inotify_add_watch(int fd, const void *path, uint32_t mask)'),
    remove: libc.func('int inotify_rm_watch(int fd, int watch)'),
  };
}
const [IN_CLOEXEC, IN_OPEN, IN_DONT_FOLLOW, IN_ONESHOT] = [0x8_0000, 0x20, 0x200_0000, 0x8000_0000];

/** The message continues "because". */
export class CannotWatch extends Error {}

function refusal(files: number): CannotWatch {
  const code = getSystemErrorName(-koffi.errno());
  const causes: Record<string, string> = {
    ENOSPC: `the runner had no room to watch ${files} files (its operator can raise the sysctl fs.inotify.max_user_watches)`,
    EMFILE:
      'the runner could start no more file watchers (its operator can raise the sysctl fs.inotify.max_user_instances, or the limit on open files)',
  };
  return new CannotWatch(causes[code] ?? `the runner could not watch files (inotify failed with ${code})`);
}

/**
 * Runs `action`, and tells for each of `files` whether any process opened or removed it meanwhile.
 *
 * Each file gets a watch that the kernel drops at its first event, and the answer is which watches are gone. No event
 * is read, so a full queue loses nothing, and a file's second open costs nothing.
 */
export async function watchOpens<T>(
  files: readonly Buffer[],
  action: () => Promise<T>,
): Promise<{ result: T; opened: boolean[] | CannotWatch }> {
  if (process.platform !== 'linux')
    return { opened: new CannotWatch('files can be watched only on Linux'), result: await action() };
  const inotify = bindInotify();
  const fd: number = inotify.init(IN_CLOEXEC);
  if (fd < 0) return { opened: refusal(files.length), result: await action() };
  // Closing waits for the kernel to free the watches, which nobody else has to.
  const release = () => close(fd, () => {});
  const watches = await inBatches(files, (file) => {
    const watch: number = inotify.add(fd, Buffer.concat([file, Buffer.of(0)]), IN_OPEN + IN_DONT_FOLLOW + IN_ONESHOT);
    if (watch < 0) throw refusal(files.length);
    return watch;
  }).catch((error: CannotWatch) => error);
  if (!Array.isArray(watches)) {
    release();
    return { opened: watches, result: await action() };
  }
  try {
    const result = await action();
    return { result, opened: await inBatches(watches, (watch) => inotify.remove(fd, watch) < 0) };
  } finally {
    release();
  }
}
