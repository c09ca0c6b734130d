import { standingOf } from '../../approval/standing.ts';
import { AnswerCache } from '../../formats/cache.ts';
import { failedAs } from '../../github/errors.ts';
import { getRepository, type RepositoryInfo } from '../../github/repositories.ts';
import type { Standing } from '../../policy/reviewers.ts';
import type { ApprovalPolicy } from '../../policy/schema.ts';
import { policyAt } from '../../services/policy.ts';
import type { Repository } from '../../services/repository.ts';
import type { Services } from '../../services/services.ts';
import { lastRepositoryChange } from '../../store/meta.ts';
import type { Visitor } from './frame.ts';

export type Access = ReturnType<typeof openAccess>;

/** What the pages ask GitHub. Pages update themselves, which must not use up anyone's requests. */
export function openAccess(services: Services) {
  const { now } = services.store;
  const repositories = new AnswerCache<Repository>({ max: 500, period: { now, ms: 60_000 } });
  const standings = new AnswerCache<Standing>({ max: 2000, period: { now, ms: 60_000 } });
  const approvals = new AnswerCache<ApprovalPolicy | null>({ max: 2000, period: { now, ms: 30_000 } });
  /** Null unless the visitor's own token could read the repository within `periodMs`, and since it last changed. */
  function readableWithin(periodMs: number) {
    const answers = new AnswerCache<RepositoryInfo | null>({ max: 20_000, period: { now, ms: periodMs } });
    return async ({ session, client }: Visitor, id: number) =>
      answers.get(`${session} ${id} ${await lastRepositoryChange(services.store, id)}`, () =>
        getRepository(client, id).catch((error) => {
          // An organisation's single sign-on refuses with 403.
          if (failedAs(error, 'gone', 'forbidden') && error.status !== 401) return null;
          throw error;
        }),
      );
  }
  return {
    /** As the App sees it. */
    repository: async (installation: number, id: number) =>
      repositories.get(`${installation} ${id} ${await lastRepositoryChange(services.store, id)}`, () =>
        services.repository(installation, id),
      ),

    readable: readableWithin(60_000),
    /** For lists, which ask about many repositories and show no code. */
    listable: readableWithin(5 * 60_000),

    /** Who may sign by the current policy. Opening a page asks anew, so that two pages never disagree. */
    approval(repository: Repository, polls: boolean): Promise<ApprovalPolicy | null> {
      if (!polls) approvals.forget(String(repository.id));
      return approvals.get(String(repository.id), async () => {
        const found = await policyAt(services, repository, await repository.api.defaultHead());
        return 'policy' in found ? found.policy.approval : null;
      });
    },

    standing: ({ person }: Visitor, repository: Repository, reviewers: string[] = [], ownerLists: string[][] = []) =>
      standings.get(JSON.stringify([repository.id, person.login, reviewers, ownerLists]), () =>
        standingOf(repository, person.login, reviewers, ownerLists),
      ),
  };
}
