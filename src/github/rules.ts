import { at, type Client, fullPages } from './client.ts';
import { failedAs } from './errors.ts';
import { literal, type Page, page, type ReadField } from './fields.ts';

/** The types of the rules that rulesets put on a branch. Classic branch protection is for admins alone to read. */
export async function listBranchRules(client: Client, repo: string, branch: string): Promise<string[]> {
  const rules = await client.paginate('GET /repos/{owner}/{repo}/rules/branches/{branch}', {
    ...at(repo),
    branch,
    ...fullPages,
  });
  return rules.map(({ type }) => type);
}

/** A plan without rulesets answers 403, and an older Enterprise Server 404. */
const noneIfUnsupported = (error: unknown): never[] => {
  if (failedAs(error, 'forbidden', 'not-found') && error.status !== 401) return [];
  throw error;
};

export async function requiresSignedCommits(read: ReadField, branch: string, askRest: () => Promise<string[]>) {
  const found = await read<{ rules: Page<{ type: string }> | null } | null>({
    text: `ref(qualifiedName: ${literal(`refs/heads/${branch}`)}) { rules(first: 100) ${page('type')} }`,
    optional: ['rules'],
  });
  // GraphQL does not say which permission this takes. REST does, so it is asked whenever GraphQL does not answer.
  const types =
    found?.rules && !found.rules.pageInfo.hasNextPage
      ? found.rules.nodes.map((rule) => rule?.type.toLowerCase())
      : await askRest().catch(noneIfUnsupported);
  return types.includes('required_signatures');
}

/** The names in CODEOWNERS, in lower case, that GitHub does not count: they lack write access, or do not exist. */
export async function listVoidOwners(client: Client, repo: string, ref: string): Promise<string[]> {
  const errors = await client.rest.repos
    .codeownersErrors({ ...at(repo), ref })
    .then(({ data }) => data.errors, noneIfUnsupported);
  return errors.flatMap(({ kind, source = '', column }) =>
    kind === 'Unknown owner' ? (/^\S+/.exec(source.slice(column - 1))?.[0].toLowerCase() ?? []) : [],
  );
}
