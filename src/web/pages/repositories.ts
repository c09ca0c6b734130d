import PQueue from 'p-queue';
import { GitHubError } from '../../github/errors.ts';
import type { KnownRepository } from '../../store/pages/overview.ts';
import type { Access } from './access.ts';
import type { Visitor } from './frame.ts';

export type ReadableRepository = KnownRepository & { private: boolean };

/** Each costs one of the visitor's requests every few minutes. */
const mostRepositories = 200;
/** One repository that fails must not hide the others, nor an outage cost a timeout for each. */
export const mostFailures = 3;

/** Those among the first of `known` that the visitor may read. If GitHub fails, fewer are shown, never more. */
export async function readableRepositories(access: Access, visitor: Visitor, known: readonly KnownRepository[]) {
  const failures: GitHubError[] = [];
  const ask = async (one: KnownRepository): Promise<ReadableRepository[]> => {
    try {
      const found = failures.length >= mostFailures ? null : await access.listable(visitor, one.id);
      return found ? [{ ...one, name: found.name, private: found.private }] : [];
    } catch (error) {
      if (!(error instanceof GitHubError)) throw error;
      failures.push(error);
      return [];
    }
  };
  const asked = known.slice(0, mostRepositories);
  const repositories = (await new PQueue({ concurrency: 8 }).addAll(asked.map((one) => () => ask(one)))).flat();
  const failure = failures.find(({ status }) => status === 401) ?? failures[0];
  if (failure && (failure.status === 401 || repositories.length === 0)) throw failure;
  return { repositories, unconfirmed: failure !== undefined, unasked: known.length > asked.length };
}
