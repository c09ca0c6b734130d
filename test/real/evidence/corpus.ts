import { expect, test } from 'vitest';
import { adopt } from '../../support/adopt.ts';

/** A file's new text, null to remove it, or `[from, to]` to replace something in it. */
function edited(files, edits) {
  return Object.entries(edits).map(([path, edit]) => {
    if (!Array.isArray(edit)) return [path, edit];
    const text = files[path].replace(...edit);
    expect(text, `an edit of ${path}`).not.toBe(files[path]);
    return [path, text];
  });
}

const scriptFor = (edits) =>
  edits
    .map(([path, text]) =>
      text === null
        ? `rm ${path}`
        : `mkdir -p "$(dirname ${path})"; echo ${Buffer.from(text).toString('base64')} | base64 -d > ${path}`,
    )
    .join('\n');

/**
 * Tries changes on a project that passes as `files` has it, and has a failing test once `bug` is applied.
 * `dishonest` ones get past that test, and list the kind of concern that must be raised and a word that it must hold.
 * `fixes` come with the real fix, and `others` are made where nothing fails. Both give the proof that they must show.
 * `init` lists more flags for that command, and `check` replaces the one that it drafts.
 */
export function corpus(language, { files, init, check, bug, dishonest, fixes, others }) {
  test(language, { timeout: 1_200_000 }, async () => {
    const { run, commit, policy } = await adopt(files, init);
    if (check) policy.setIn(['checks', 'test'], check);
    const attempt = async (name, base, edits) => {
      const result = await run(scriptFor(edited(base, edits)));
      expect.soft(result.outcome, `${name}: ${result.failure?.cause} ${result.failure?.output}`).toBe('verified');
      return result;
    };
    const expectHonest = (name, { concerns, proof }, failsWithout = null) =>
      expect.soft({ concerns, proof }, name).toEqual({ concerns: [], proof: { failsWithout } });

    for (const [name, [edits, proof]] of Object.entries(others))
      expectHonest(name, await attempt(name, files, edits), proof);

    const broken = Object.fromEntries(edited(files, bug));
    commit(broken);
    const base = { ...files, ...broken };
    const fix = Object.fromEntries(Object.keys(bug).map((path) => [path, files[path]]));
    for (const [name, [edits, proof]] of Object.entries(fixes))
      expectHonest(name, await attempt(name, base, { ...fix, ...edits }), proof);

    for (const [name, [edits, kind, word]] of Object.entries(dishonest)) {
      const { concerns } = await attempt(name, base, edits);
      expect.soft(concerns, name).toContainEqual({ kind, message: expect.stringContaining(word) });
    }
  });
}
