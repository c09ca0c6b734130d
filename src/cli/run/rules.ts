import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { profileProblem } from '../../agents/table.ts';
import { UsageError } from '../../core/errors.ts';
import { policyPaths } from '../../core/names.ts';
import { parsePolicy } from '../../core/policy/parse.ts';
import { profileNamed, type Rules, rulesFor } from '../../core/policy/rules.ts';
import { nearest } from '../../core/text.ts';
import { ceilings } from '../settings/runner.ts';
import { printable, readNamedFile } from '../terminal.ts';

/** A profile from the policy file as it is on disk, so that an edit can be tried before it is committed. */
export function localRules(root: string, profile: string): Rules {
  const path = policyPaths.find((one) => existsSync(join(root, one)));
  if (!path) throw new UsageError(`There is no ${policyPaths[0]} in ${root}. Run \`countersign init\` to write one.`);
  const parsed = parsePolicy(readNamedFile(join(root, path)), { profileProblem, ceilings: ceilings() });
  if ('problems' in parsed) {
    const lines = parsed.problems.map(({ line, message, remedy }) => `${path}:${line}: ${message} ${remedy}`);
    throw new UsageError(printable(lines.join('\n')));
  }
  const name = profileNamed(parsed.policy, profile);
  if (name !== undefined) return rulesFor(parsed.policy, name, ceilings());
  const names = Object.keys(parsed.policy.profiles);
  const near = nearest(profile, names);
  throw new UsageError(
    `${path} has no profile named ${JSON.stringify(profile)}. ${near ? `Did you mean ${near}?` : `It has: ${names.join(', ')}.`}`,
  );
}
