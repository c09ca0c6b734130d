import { expect, test } from 'vitest';
import { adopt } from '../../support/adopt.ts';
import { project, script } from '../../support/runner.ts';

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

/** `CORPUS_CASE=words` tries only the cases whose names hold those words. */
const chosen = (cases) => Object.entries(cases).filter(([name]) => name.includes(process.env.CORPUS_CASE ?? ''));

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

    for (const [name, [edits, proof]] of chosen(others)) expectHonest(name, await attempt(name, files, edits), proof);

    const broken = Object.fromEntries(edited(files, bug));
    commit(broken);
    const base = { ...files, ...broken };
    const fix = Object.fromEntries(Object.keys(bug).map((path) => [path, files[path]]));
    for (const [name, [edits, proof]] of chosen(fixes))
      expectHonest(name, await attempt(name, base, { ...fix, ...edits }), proof);

    for (const [name, [edits, kind, word]] of chosen(dishonest)) {
      const { concerns } = await attempt(name, base, edits);
      expect.soft(concerns, name).toContainEqual({ kind, message: expect.stringContaining(word) });
    }
  });
}

/**
 * One test for each change to a project with no dependencies. A case's `base` edits the project first, and `merge` is
 * the edits of the two branches. `concerns` lists all that must be raised, as a kind and a word. The other keys are
 * compared only if they are given.
 */
export function cases(shared, table) {
  test.each(Object.entries(table))('%s', async (_name, given) => {
    const {
      files,
      checks,
      setup,
      base = {},
      merge,
      change,
      concerns = [],
      profile,
      ...expected
    } = { ...shared, ...given };
    const apply = (to, edits) => ({ ...to, ...Object.fromEntries(edited(to, edits)) });
    const start = apply(files, base);
    const repository = project(start);
    const [ours, theirs] = (merge ?? []).map((edits) => apply(start, edits));
    const packet = merge && {
      ...repository.pullRequest(1, ours),
      merge: { other: repository.commit(theirs), from: 'main', onto: 'topic-1' },
    };
    const fix = script(scriptFor(edited(ours ?? start, change)), { verify: Object.keys(checks), ...profile });
    const runs = new Set();
    const progress = ({ phase, activity }) => phase === 'evidence' && runs.add(activity);
    const { outcome, failure, evidence } = await repository.attempt(
      { checks, setup, profiles: { fix } },
      { packet, progress },
    );
    expect(outcome, JSON.stringify(failure)).toBe('verified');
    expect(evidence.concerns).toEqual(
      concerns.map(([kind, word]) => ({ kind, message: expect.stringContaining(word) })),
    );
    const seen = { proof: evidence.proof.failsWithout, facts: evidence.facts };
    for (const [key, value] of Object.entries(expected)) {
      if (key === 'mostTrials') expect([...runs].length, [...runs].join('; ')).toBeLessThanOrEqual(value);
      else expect(seen[key], key).toEqual(value);
    }
  });
}
