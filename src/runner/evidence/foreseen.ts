import { commitOfTests, commitWith, isAdded, oldTests, type PartedChange, writtenTests } from './test-files.ts';

/** The arguments of `trials.on`. */
export type Trial = [commit: string, near: 'base' | 'candidate', activity: string];

export async function oldTestsTrial(change: PartedChange): Promise<Trial> {
  return [await commitWith(change, change.commit, oldTests(change)), 'candidate', 'with the old tests'];
}

export async function proofTrial(change: PartedChange): Promise<Trial> {
  return [await commitOfTests(change), 'base', "with only the change's tests"];
}

/** The runs that a check which opens the change's tests will need, whatever their results. A merge needs no proof. */
export function foreseenRuns(change: PartedChange, isMerge = false): Promise<Trial[]> {
  const needsProof = !isMerge && change.rest.length > 0 && writtenTests(change).length > 0;
  return Promise.all([
    ...(change.tests.every(isAdded) ? [] : [oldTestsTrial(change)]),
    ...(needsProof ? [proofTrial(change)] : []),
  ]);
}
