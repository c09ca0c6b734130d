import { KiB, MiB } from '../formats/limits.ts';
import { Tail } from '../process/tail.ts';
import type { CiReporter } from '../unit/ci-services.ts';
import { type CheckRun, listCheckRuns } from './checks.ts';
import { at, type Client, fullPages } from './client.ts';
import { classify, GitHubError } from './errors.ts';
import { literal, type Page, page, type ReadField } from './fields.ts';

/** What some other CI says about a commit. */
export type CiResult = {
  name: string;
  state: 'pending' | 'passed' | 'failed' | 'cancelled' | 'skipped';
  summary: string;
  url: string | null;
  finishedAt: string | null;
  /** Set for a job of GitHub Actions, whose log can be read. */
  jobId: number | null;
};

const failing = ['failure', 'timed_out', 'startup_failure', 'action_required'];

function stateOf({ status, conclusion }: CheckRun): CiResult['state'] {
  if (status !== 'completed') return 'pending';
  if (conclusion === 'success') return 'passed';
  if (conclusion === 'cancelled') return 'cancelled';
  return failing.includes(conclusion ?? '') ? 'failed' : 'skipped';
}

export async function listOtherCheckRuns(
  client: Client,
  repo: string,
  sha: string,
  appId: number,
): Promise<CiResult[]> {
  const runs = await listCheckRuns(client, repo, sha, { latestOnly: true });
  // GitHub gives the latest of each suite, and a workflow that is started again gets a new suite. Two workflows can
  // have jobs of one name, but those begin together.
  const byName = new Map<string, CheckRun[]>();
  const keyOf = ({ app, name }: CheckRun) => `${app?.id} ${name}`;
  for (const run of runs) byName.set(keyOf(run), [...(byName.get(keyOf(run)) ?? []).slice(0, 20), run]);
  const isSuperseded = (run: CheckRun) =>
    byName
      .get(keyOf(run))
      ?.some(
        ({ id, startedAt }) => id > run.id && run.completedAt && (startedAt ?? run.completedAt) >= run.completedAt,
      );
  return runs
    .filter((run) => run.app?.id !== appId && !isSuperseded(run))
    .reverse()
    .map((run) => ({
      name: run.name,
      state: stateOf(run),
      summary: [run.title, run.summary].filter(Boolean).join('\n'),
      url: run.url,
      finishedAt: run.completedAt,
      jobId: run.app?.slug === 'github-actions' ? run.id : null,
    }));
}

export async function listStatuses(client: Client, repo: string, sha: string): Promise<CiResult[]> {
  const all = await client.paginate(client.rest.repos.listCommitStatusesForRef, {
    ...at(repo),
    ref: sha,
    ...fullPages,
  });
  // GitHub lists the newest first, so reversed, the newest of each name is the one that stays.
  const latest = new Map(all.reverse().map((status) => [status.context, status]));
  return [...latest.values()].map(({ context, state, description, target_url, updated_at }) => ({
    name: context,
    state: state === 'pending' ? 'pending' : state === 'success' ? 'passed' : 'failed',
    summary: description ?? '',
    url: target_url,
    finishedAt: state === 'pending' ? null : updated_at,
    jobId: null,
  }));
}

/** The latest check runs and statuses on a commit, without those of the App `appId`. */
export async function listCiResults(client: Client, repo: string, sha: string, appId: number): Promise<CiResult[]> {
  return (await Promise.all([listOtherCheckRuns(client, repo, sha, appId), listStatuses(client, repo, sha)])).flat();
}

type Reported = { context: string } | { name: string; checkSuite: { app: { slug: string; id: number } | null } };
type Commit = { statusCheckRollup: { contexts: Page<Reported> } | null } | null;
type History = { history: { nodes: Commit[] } };
type Branch = { target: History | null } | null;
type Pulls = { nodes: ({ commits: { nodes: ({ commit: Commit } | null)[] } } | null)[] };

const reported = page(
  '... on StatusContext { context } ... on CheckRun { name checkSuite { app { slug id: databaseId } } }',
);
const rollup = `statusCheckRollup { contexts(first: 100) ${reported} }`;
/** A commit that was pushed a moment ago has no checks yet, so those before it count too. */
const history = `... on Commit { history(first: 5) { nodes { ${rollup} } } }`;
const newestPulls = `pullRequests(states: OPEN, first: 10, orderBy: { field: CREATED_AT, direction: DESC }) {
  nodes { commits(last: 2) { nodes { commit { ${rollup} } } } } }`;

/** Where a unit gives cause to look: its head, the base branch of the pull request `pr`, and `branches` if they exist. */
export type CiPlaces = { head: string; pr?: number | undefined; branches?: readonly string[] };

/**
 * Who but the App `appId` reported on the last commits of `places`, of the default branch and of the newest open pull
 * requests. Null unless all were read.
 */
export async function readCiReporters(
  read: ReadField,
  { head, pr, branches = [] }: CiPlaces,
  appId: number,
): Promise<CiReporter[] | null> {
  const ask = <Value>(text: string) => read<Value>({ text, optional: ['app'] });
  const ofTip = (tip: History | null) => tip?.history.nodes ?? [null];
  const ofBranch = (branch: Branch) => (branch ? ofTip(branch.target) : []);
  const target = `{ target { ${history} } }`;
  const commits = await Promise.all([
    ask<History | null>(`object(oid: ${literal(head)}) { ${history} }`).then(ofTip),
    ask<Branch>(`defaultBranchRef ${target}`).then(ofBranch),
    pr === undefined
      ? []
      : ask<{ baseRef: Branch }>(`pullRequest(number: ${pr}) { baseRef ${target} }`).then(({ baseRef }) =>
          ofBranch(baseRef),
        ),
    ...branches.map((ref) => ask<Branch>(`ref(qualifiedName: ${literal(ref)}) ${target}`).then(ofBranch)),
    ask<Pulls>(newestPulls).then(({ nodes }) =>
      nodes.flatMap((pull) => pull?.commits.nodes ?? [null]).map((node) => node?.commit ?? null),
    ),
  ]).catch((error) => (error instanceof GitHubError ? [[null]] : Promise.reject(error)));
  const reporters: CiReporter[] = [];
  for (const commit of commits.flat()) {
    const contexts = commit?.statusCheckRollup?.contexts;
    if (!commit || contexts?.pageInfo.hasNextPage) return null;
    for (const one of contexts?.nodes ?? []) {
      if (!one) return null;
      if ('context' in one) reporters.push({ name: one.context });
      else if (!one.checkSuite.app) reporters.push({ name: one.name });
      else if (one.checkSuite.app.id !== appId) reporters.push({ app: one.checkSuite.app.slug });
    }
  }
  return reporters;
}

const errorMark = '##[error]';

/**
 * A job's log can run to gigabytes, and its service containers' logs come after the failure. So this is the part that
 * ends just after the last error, or without one the end.
 */
export async function readJobLog(client: Client, repo: string, jobId: number): Promise<string> {
  const request = { parseSuccessResponseBody: false };
  const { data } = await client.rest.actions.downloadJobLogsForWorkflowRun({ ...at(repo), job_id: jobId, request });
  const tail = new Tail(MiB);
  let [upToError, recent, sinceError] = ['', '', Infinity];
  try {
    for await (const bytes of data as AsyncIterable<Uint8Array>) {
      const chunk = Buffer.from(bytes);
      recent = recent.slice(1 - errorMark.length) + chunk.toString('latin1');
      if (recent.includes(errorMark)) sinceError = 0;
      tail.push(chunk);
      if (sinceError < 64 * KiB && sinceError + chunk.length >= 64 * KiB) upToError = tail.toString();
      sinceError += chunk.length;
    }
  } catch (error) {
    throw classify(error, "the request for a job's log", 0);
  }
  return sinceError >= 64 * KiB && upToError ? upToError : tail.toString();
}
