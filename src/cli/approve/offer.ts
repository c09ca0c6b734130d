import { UsageError, WorkError } from '../../formats/errors.ts';
import { getCheckRun, listCheckRuns } from '../../github/checks.ts';
import type { Client } from '../../github/client.ts';
import type { PullRequest } from '../../github/pulls.ts';
import { getRemark, listRemarks, type PostedRemark } from '../../github/remarks.ts';
import { printable } from '../../messages/markdown/defuse.ts';
import { unitOfCheck } from '../../unit/names.ts';
import { coveredBy, isLanding, statementsIn } from '../../unit/statement.ts';
import type { SigningPlace } from './place.ts';

/** What the App shows of a unit: a check run, or on an issue a comment. */
export type Offer = {
  unit: string;
  app: { slug: string; id?: number | undefined };
  name: string;
  title: string;
  summary: string;
  waits: boolean;
  /** Whether that App keeps the unit's status comment. */
  hasComment: boolean;
  /** The new title, once it shows something else. */
  news(): Promise<string | undefined>;
};

type Wanted = { unit?: string | undefined; app?: string | undefined };

/** Any workflow, a pull request's own included, can write a check run and a comment under this name. */
const actions = 'github-actions';

const unitOfStatus = ({ author, body }: PostedRemark): string | undefined =>
  author.bot ? /<!-- countersign:status:(\w{10}):/.exec(body)?.[1] : undefined;

async function offersInChecks(client: Client, repo: string, pull: PullRequest): Promise<Offer[]> {
  const [runs, ...remarks] = await Promise.all([
    listCheckRuns(client, repo, pull.head.sha),
    listRemarks(client, repo, pull.number, { kind: 'comment' }),
    listRemarks(client, repo, pull.number, { kind: 'inline' }),
  ]);
  return runs.toReversed().flatMap(({ id, app, name, title, summary, conclusion, externalId }) => {
    const unit = unitOfCheck(name);
    if (!unit || !app) return [];
    const hasComment = remarks
      .flat()
      .some((one) => one.author.login === `${app.slug}[bot]` && unitOfStatus(one) === unit);
    const news = async () => {
      const now = await getCheckRun(client, repo, id);
      return now.externalId === externalId ? undefined : now.title;
    };
    return { unit, app, name, title, summary, waits: conclusion === 'action_required', hasComment, news };
  });
}

async function offersInComments(client: Client, repo: string, number: number): Promise<Offer[]> {
  // The title follows its state's mark. The agent's words, which may come before it, are quoted.
  const titleIn = (body: string) => /^(?:\p{Extended_Pictographic}\uFE0F? )?\*\*(.+)\*\*$/mu.exec(body)?.[1] ?? '';
  return (await listRemarks(client, repo, number, { kind: 'comment' })).flatMap((comment) => {
    const unit = unitOfStatus(comment);
    if (!unit) return [];
    const { body: summary, author, url: name } = comment;
    const news = async () => {
      const now = await getRemark(client, repo, number, comment);
      return now?.body === summary ? undefined : now ? titleIn(now.body) : 'see its newer comment';
    };
    const app = { slug: author.login.replace(/\[bot\]$/, '') };
    return {
      unit,
      app,
      name,
      title: titleIn(summary),
      summary,
      waits: statementsIn(summary).length > 0,
      hasComment: true,
      news,
    };
  });
}

/** Anyone who may write check runs can copy the App's, so only an App that also keeps the unit's comment is heard. */
export async function findOffer(
  client: Client,
  repo: string,
  { pull, number, url }: SigningPlace,
  wanted: Wanted,
): Promise<Offer> {
  const all = await (pull ? offersInChecks(client, repo, pull) : offersInComments(client, repo, number));
  const asked = all.filter(({ unit }) => (wanted.unit ?? unit) === unit);
  const latest = [...new Map(asked.map((offer) => [`${offer.app.slug} ${offer.unit}`, offer])).values()];
  const isGenuine = ({ app, hasComment }: Offer) =>
    app.slug !== actions &&
    hasComment &&
    [undefined, app.slug, String(app.id)].includes(wanted.app?.toLowerCase().replace(/\[bot\]$/, ''));
  const genuine = latest.filter(isGenuine);
  const waiting = withoutCovered(genuine.filter(({ waits }) => waits));
  const apps = new Set(genuine.map(({ app }) => app.slug));
  if (apps.size > 1) {
    throw new WorkError(`Several Apps claim to be Countersign here: ${[...apps].join(', ')}. Name yours with --app.`);
  }
  if (waiting.length > 1) throw new UsageError(`Several units wait for a signature. Name one:\n${listed(waiting)}`);
  if (waiting[0]) return waiting[0];

  // A unit that is at work has no comment yet.
  const ignored = latest.filter((offer) => offer.waits && !genuine.includes(offer));
  throw new WorkError(
    [
      `${wanted.unit ? `Unit ${wanted.unit} does not wait` : 'Nothing waits'} for a signature on ${pull ? 'the head of ' : ''}${url}.`,
      listed(latest.filter(({ waits }) => !waits)),
      ...ignored.map(({ name, app }) => `Ignored "${name}" by ${app.slug}: ${whyIgnored(app.slug, wanted)}.`),
      'Comment `/agent status` there to list its units.',
    ]
      .filter(Boolean)
      .join('\n'),
  );
}

/** A signature on the top of a stack does for the units beneath it. */
function withoutCovered(waiting: Offer[]): Offer[] {
  const landings = ({ summary }: Offer) => statementsIn(summary).filter(isLanding);
  const covered = new Set(
    waiting
      .flatMap(landings)
      .flatMap(coveredBy)
      .map(({ commit }) => commit),
  );
  return waiting.filter((offer) => !landings(offer).some(({ candidate }) => covered.has(candidate)));
}

const listed = (offers: Offer[]): string =>
  offers.map(({ unit, title }) => `  ${unit}  ${printable(title)}`).join('\n');

function whyIgnored(app: string, wanted: Wanted): string {
  if (app === actions) return 'a workflow made it, not the App';
  return `that App did not write the unit's status comment${wanted.app ? `, or is not ${wanted.app}` : ''}`;
}
