// Reads that begin together travel in one GraphQL query, whichever repositories they are about.
import DataLoader from 'dataloader';
import { inGroups } from '../process/batches.ts';
import { at, type Client, partialQuery, type QueryError, queryFailure } from './client.ts';
import { failedAs, GitHubError } from './errors.ts';

/** A field of GraphQL's `Repository`, with its arguments and selection. A field in `optional` is null if GitHub refuses it to the App. */
type Field = { text: string; optional?: readonly string[] };

/** Resolves to the field's value in one repository. */
export type ReadField = <Value>(field: Field) => Promise<Value>;

type Asked = Field & { repo: string };

type Answer = {
  databaseId: number;
  nameWithOwner: string;
  isPrivate: boolean;
  defaultBranchRef: { name: string } | null;
  value: unknown;
};

export const mostFields = 25;
const fewFields = 8;

/** A GraphQL string is written as a JSON one. */
export const literal = (text: string): string => JSON.stringify(text);

export function queryFor(asked: readonly Asked[]): string {
  const parts = asked.map(({ repo: name, text }, index) => {
    const { owner, repo } = at(name);
    return `r${index}: repository(owner: ${literal(owner)}, name: ${literal(repo)}) {
      databaseId nameWithOwner isPrivate defaultBranchRef { name } value: ${text}
    }`;
  });
  return `query Fields { ${parts.join('\n')} }`;
}

async function readAll(client: Client, asked: readonly Asked[]): Promise<(Answer | GitHubError)[]> {
  const { data, errors } = await partialQuery<Record<string, Answer | null>>(client, queryFor(asked), {});
  return asked.map(({ repo, optional = [] }, index) => {
    const answer = data?.[`r${index}`];
    const isWithheld = ({ type, path = [] }: QueryError) =>
      type === 'FORBIDDEN' && path.some((step) => optional.includes(String(step)));
    const error = errors.find((one) => one.path?.[0] === `r${index}` && !isWithheld(one));
    if (error?.type === 'NOT_FOUND' && error.path?.length === 1) return new GitHubError('gone', error.message);
    if (error) return queryFailure(error);
    return answer ?? new GitHubError('unavailable', `GitHub's answer to a query says nothing of ${repo}.`);
  });
}

/** A query has ten seconds, and nobody says how much fits in them. So a large one that fails is asked again in halves. */
async function readInParts(client: Client, asked: readonly Asked[]): Promise<(Answer | GitHubError)[]> {
  try {
    return await readAll(client, asked);
  } catch (error) {
    if (asked.length <= fewFields || !failedAs(error, 'unavailable')) throw error;
    const half = Math.ceil(asked.length / 2);
    return [...(await readInParts(client, asked.slice(0, half))), ...(await readInParts(client, asked.slice(half)))];
  }
}

export type FieldLoader = DataLoader<Asked, Answer>;

/** Reads that began together also end together, so that what follows from them shares its queries again. */
export const newFieldLoader = (client: Client): FieldLoader =>
  new DataLoader<Asked, Answer>(
    async (asked) => {
      const queries = inGroups(asked, mostFields).map((some) =>
        readInParts(client, some).catch((error: Error) => some.map(() => error)),
      );
      return (await Promise.all(queries)).flat();
    },
    { cache: false },
  );

/**
 * Every answer says which repository it came from. If that is no longer as `about` has it, the read fails in a way
 * that passes, after a call of `onChange`.
 */
export function fieldReader(
  loader: FieldLoader,
  about: { id: number; name: string; private: boolean; defaultBranch: string },
  onChange: () => void,
): ReadField {
  return async <Value>(field: Field) => {
    const answer = await loader.load({ ...field, repo: about.name }).catch((error) => {
      if (error.kind === 'gone') onChange();
      throw error;
    });
    const isSame =
      answer.databaseId === about.id &&
      answer.nameWithOwner === about.name &&
      answer.isPrivate === about.private &&
      (answer.defaultBranchRef?.name ?? about.defaultBranch) === about.defaultBranch;
    if (isSame) return answer.value as Value;
    onChange();
    throw new GitHubError('unavailable', `The name, visibility or default branch of ${about.name} has changed.`);
  };
}

export type Page<Node> = { nodes: (Node | null)[]; pageInfo: { hasNextPage: boolean; endCursor: string | null } };

/** The selection for one page of a list. */
export const page = (fields: string) => `{ nodes { ${fields} } pageInfo { hasNextPage endCursor } }`;

export async function toTheEnd<Node>(
  first: Page<Node>,
  next: (after: string | null) => Promise<Page<Node>>,
): Promise<Node[]> {
  const nodes = [...first.nodes];
  for (let last = first; last.pageInfo.hasNextPage; nodes.push(...last.nodes))
    last = await next(last.pageInfo.endCursor);
  return nodes.filter((node) => node !== null);
}
